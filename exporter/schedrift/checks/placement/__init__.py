"""Bound pods whose hard rules no longer hold. None of this need be a scheduler's fault."""

from schedrift.checks.placement import company, hosts, room
from schedrift.checks.roster import Roster
from schedrift.fit.board import Board
from schedrift.model.finding import Finding


def check_placements(board: Board, roster: Roster) -> list[Finding]:
    return [*hosts.check(board, roster), *company.check(board), *room.check(board.cluster)]
