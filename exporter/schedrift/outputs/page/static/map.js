// The map of nodes. It is one tab stop, and the arrow keys move within it.

const mapCells = () => [...document.querySelectorAll("#map button")];

// Dims the nodes that neither match nor are named by a row that does. Returns how many stay lit.
function filterMap(filter, rows) {
  const named = new Set(filter.nodes.length ? [] : rows.flatMap((row) => row.dataset.nodes.split(" ")));
  const cells = mapCells();
  const lit = [];
  for (const cell of cells) {
    const isChosen = filter.nodes.includes(cell.value);
    const isLit = isChosen || named.has(cell.value) || isMatch(filter, cell.title.toLowerCase(), [cell.value]);
    if (isLit) lit.push(cell);
    cell.classList.toggle("dim", !isLit);
    if (isChosen || cell.ariaPressed) cell.ariaPressed = String(isChosen);
  }
  if (cells.length && !document.querySelector('#map [tabindex="0"]')) cells[0].tabIndex = 0;
  showUnlisted(filter.nodes.length || lit.length === 1 ? lit : []);
  return lit.length;
}

// A node whose findings are left out of the list still says what is wrong with it.
function showUnlisted(cells) {
  const words = cells.filter((cell) => cell.dataset.unlisted).map((cell) => `${cell.value}: ${cell.dataset.unlisted}`);
  const note = document.getElementById("unlisted");
  setText(note, words.join(" "));
  note.hidden = words.length === 0;
}

function chooseNode(name) {
  const { nodes } = parseFilter();
  setFilter(nodes.includes(name) ? "" : NODE_PREFIX + name);
  // Far down a large map, the few rows that are left would be out of sight.
  const findings = document.getElementById("findings");
  const hiddenAbove = document.querySelector(".toolbar").offsetHeight - findings.getBoundingClientRect().top;
  if (hiddenAbove > 0) scrollBy(0, -hiddenAbove);
}

function moveInMap(event) {
  const cells = mapCells();
  const columns = getComputedStyle(event.target.parentElement).gridTemplateColumns.split(" ").length;
  const here = cells.indexOf(event.target);
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
  const next = { Home: cells[0], End: cells.at(-1) }[event.key] ?? cells[here + steps[event.key]];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

function startMap() {
  const onCell = (type, handle) =>
    document.addEventListener(type, (event) => {
      const cell = event.target.closest?.("#map button");
      if (cell) handle(cell, event);
    });
  const describe = (cell) => setText(document.getElementById("pointed"), cell.title);
  onCell("click", (cell) => chooseNode(cell.value));
  onCell("keydown", (_, event) => moveInMap(event));
  onCell("mouseover", describe);
  onCell("focusin", (cell) => {
    document.querySelector('#map [tabindex="0"]')?.setAttribute("tabindex", "-1");
    cell.tabIndex = 0;
    describe(cell);
  });
}
