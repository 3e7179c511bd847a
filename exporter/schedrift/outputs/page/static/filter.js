// A row must hold every word of the filter. `node:NAME` asks for exactly that node.

const FIRST_ROWS = 5;
const NODE_PREFIX = "node:";
const filterBox = document.getElementById("filter");
const expandedGroups = new Set();
const searchTexts = new WeakMap();

function parseFilter() {
  const terms = filterBox.value.split(/\s+/).filter((term) => term && term !== NODE_PREFIX);
  const isNode = (term) => term.startsWith(NODE_PREFIX);
  return {
    isEmpty: terms.length === 0,
    nodes: terms.filter(isNode).map((term) => term.slice(NODE_PREFIX.length)),
    words: terms.filter((term) => !isNode(term)),
  };
}

function isMatch(filter, text, nodes) {
  return (
    filter.words.every((word) => text.includes(word.toLowerCase())) &&
    (filter.nodes.length === 0 || filter.nodes.some((name) => nodes.includes(name)))
  );
}

function searchText(row, heading) {
  if (!searchTexts.has(row)) {
    // Ages change, and a remedy would match for words that are not about this row.
    const parts = [...row.querySelectorAll("p:not(.faint, .remedy)")].map((part) => part.textContent);
    searchTexts.set(row, [heading, row.dataset.object, row.dataset.nodes, ...parts].join(" ").toLowerCase());
  }
  return searchTexts.get(row);
}

function filterGroup(group, filter) {
  const heading = group.querySelector(".heading").textContent;
  const isExpanded = expandedGroups.has(group.id);
  const matches = [];
  for (const row of group.querySelectorAll(".row")) {
    const isWanted = isMatch(filter, searchText(row, heading), row.dataset.nodes.split(" "));
    if (isWanted) matches.push(row);
    row.hidden = !isWanted || (!isExpanded && matches.length > FIRST_ROWS);
  }
  const more = group.querySelector(".more");
  more.hidden = matches.length <= FIRST_ROWS;
  more.ariaExpanded = String(isExpanded);
  setText(more, isExpanded ? "Show fewer" : `Show ${(matches.length - FIRST_ROWS).toLocaleString("en")} more`);
  group.hidden = matches.length === 0;
  return matches;
}

function filterSection(id, filter) {
  const groups = [...document.querySelectorAll(`#${id} .group`)];
  const matches = groups.flatMap((group) => filterGroup(group, filter));
  document.querySelector(`#${id} .no-match`).hidden = groups.length === 0 || matches.length > 0;
  return matches;
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function applyFilter() {
  const filter = parseFilter();
  const findings = filterSection("findings", filter);
  const pods = filterSection("waiting", filter);
  const nodes = filterMap(filter, [...findings, ...pods]);
  const tally = [counted(findings.length, "finding"), counted(pods.length, "pod"), counted(nodes, "node")];
  const caveat = document.querySelector(".left-out:not([hidden])") ? " of those listed" : "";
  setText(document.getElementById("matches"), filter.isEmpty ? "" : tally.join(", ") + caveat);
  document.getElementById("clear").hidden = filter.isEmpty;
}

function setFilter(text) {
  if (filterBox.value !== text) filterBox.value = text;
  applyFilter();
  const address = new URL(location.href);
  address.hash = text ? new URLSearchParams({ q: text }).toString().replaceAll("%3A", ":") : "";
  history.replaceState(null, "", address);
}

function readFragment() {
  filterBox.value = new URLSearchParams(location.hash.slice(1)).get("q") ?? "";
  applyFilter();
}

function toggleRows(group) {
  if (!expandedGroups.delete(group.id)) expandedGroups.add(group.id);
  applyFilter();
  if (!expandedGroups.has(group.id)) group.querySelector(".more").scrollIntoView({ block: "nearest" });
}

function startFilter() {
  filterBox.addEventListener("input", () => setFilter(filterBox.value));
  addEventListener("hashchange", readFragment);
  document.addEventListener("click", ({ target }) => {
    if (target.matches(".more")) toggleRows(target.closest(".group"));
    if (target.id === "clear") {
      setFilter("");
      filterBox.focus();
    }
  });
  readFragment();
}
