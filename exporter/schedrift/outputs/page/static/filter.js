// A row must hold every word of the filter. `node:NAME` asks for exactly that node, and the whole name of a
// listed object for exactly that object.

const FIRST_ROWS = 5;
const NODE_PREFIX = "node:";
const filterBox = document.getElementById("filter");
const expandedGroups = new Set();
const searchTexts = new WeakMap();

function parseFilter() {
  const terms = filterBox.value.split(/\s+/).filter((term) => term && term !== NODE_PREFIX);
  const isNode = (term) => term.startsWith(NODE_PREFIX);
  const words = terms.filter((term) => !isNode(term)).map((term) => term.toLowerCase());
  const names = words.length ? listedNames() : new Set();
  return {
    isEmpty: terms.length === 0,
    nodes: terms.filter(isNode).map((term) => term.slice(NODE_PREFIX.length)),
    tests: words.map((word) => (names.has(word) ? wholeName(word) : (text) => text.includes(word))),
  };
}

// Each object counts with its namespace and without.
function listedNames() {
  const keys = [...document.querySelectorAll(".row[data-object]")].map((row) => row.dataset.object.toLowerCase());
  return new Set(keys.flatMap((key) => [key, key.slice(key.indexOf("/") + 1)]));
}

function wholeName(name) {
  const pattern = new RegExp(`(?<![\\w.-])${name.replace(/[^\w]/g, "\\$&")}(?!\\.?[\\w-])`);
  return (text) => pattern.test(text);
}

function isMatch(filter, text, nodes) {
  return (
    filter.tests.every((test) => test(text)) &&
    (filter.nodes.length === 0 || filter.nodes.some((name) => nodes.includes(name)))
  );
}

// A heading says how many of its rows match, and is given its own words back with no filter.
function showCount(element, filter, matches) {
  element.dataset.unfiltered ??= element.textContent;
  setText(element, filter.isEmpty ? element.dataset.unfiltered : `${matches.toLocaleString("en")} of ${element.dataset.whole}`);
}

function searchText(row, heading) {
  if (!searchTexts.has(row)) {
    // Ages change, and a remedy would match for words that are not about this row.
    const parts = [...row.querySelectorAll("p:not(.faint, .remedy)")].map((part) => part.textContent);
    const { object, related, nodes } = row.dataset;
    searchTexts.set(row, [heading, object, related, nodes, ...parts].join(" ").toLowerCase());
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
  showCount(group.querySelector(".total"), filter, matches.length);
  group.hidden = matches.length === 0;
  return matches;
}

function filterSection(id, filter) {
  const count = document.querySelector(`#${id} .count`);
  if (!count) return [];
  const groups = [...document.querySelectorAll(`#${id} .group`)];
  const matches = groups.flatMap((group) => filterGroup(group, filter));
  document.querySelector(`#${id} .no-match`).hidden = groups.length === 0 || matches.length > 0;
  showCount(count, filter, matches.length);
  return matches;
}

// A queue stays if it matches itself, or if a job in it does.
function filterQueues(filter, jobs) {
  const rows = [...document.querySelectorAll("#queues tbody tr")];
  const withJobs = new Set(jobs.map((row) => row.closest(".group").querySelector(".heading b").textContent));
  for (const row of rows) {
    const name = row.cells[0].firstChild.textContent.trim();
    row.hidden = !(withJobs.has(name) || isMatch(filter, row.cells[0].textContent.toLowerCase(), []));
  }
  if (rows.length) showCount(document.querySelector("#queues .count"), filter, rows.filter((row) => !row.hidden).length);
}

function showNodeLink({ nodes }) {
  const link = document.getElementById("open-node");
  link.hidden = nodes.length !== 1;
  if (link.hidden) return;
  link.href = `./nodes/${encodeURIComponent(nodes[0].toWellFormed())}`;
  setText(link, "Its pods and free room");
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function applyFilter() {
  const filter = parseFilter();
  const findings = filterSection("findings", filter);
  const jobs = filterSection("jobs", filter);
  const pods = filterSection("waiting", filter);
  const nodes = filterMap(filter, [...findings, ...jobs, ...pods]);
  filterQueues(filter, jobs);
  showNodeLink(filter);
  // Beside a node's name, "pods" would be read as those that run there.
  const waiting = filter.nodes.length ? "waiting " : "";
  const tally = [
    counted(findings.length, "finding"),
    ...(document.querySelector("#jobs .count") ? [counted(jobs.length, `${waiting}job`)] : []),
    counted(pods.length, `${waiting}pod`),
    counted(nodes, "node"),
  ];
  const caveat = document.querySelector(".left-out:not([hidden])") ? " of those listed" : "";
  setText(document.getElementById("matches"), filter.isEmpty ? "" : tally.join(", ") + caveat);
  document.getElementById("clear").hidden = filter.isEmpty;
}

// A refresh leaves a closed group closed, but a new filter must show what it finds.
function applyNewFilter() {
  applyFilter();
  if (!filterBox.value) return;
  for (const group of document.querySelectorAll(".group:not([hidden])")) group.open = true;
}

function setFilter(text) {
  if (filterBox.value !== text) filterBox.value = text;
  applyNewFilter();
  const address = new URL(location.href);
  address.hash = text ? new URLSearchParams({ q: text }).toString().replaceAll("%3A", ":") : "";
  history.replaceState(null, "", address);
}

function readFragment() {
  filterBox.value = new URLSearchParams(location.hash.slice(1)).get("q") ?? "";
  applyNewFilter();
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
