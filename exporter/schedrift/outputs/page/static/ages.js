// Times as ages, by the exporter's clock: the reader's may be wrong.

const AGE_UNITS = [["d", 86400], ["h", 3600], ["m", 60]];
let clockOffset = 0;

function setClock(httpDate) {
  const offset = Date.parse(httpDate) - Date.now();
  // The header has whole seconds, so a small offset is only noise.
  clockOffset = Math.abs(offset) > 2000 ? offset : 0;
}

function secondsSince(timestamp) {
  return (Date.now() + clockOffset - Date.parse(timestamp)) / 1000;
}

function duration(seconds) {
  const [unit, size] = AGE_UNITS.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return Math.floor(Math.max(seconds, 0) / size) + unit;
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function showAges() {
  for (const time of document.querySelectorAll("time[data-age]")) {
    setText(time, time.dataset.age.replace("%", duration(secondsSince(time.dateTime))));
  }
}
