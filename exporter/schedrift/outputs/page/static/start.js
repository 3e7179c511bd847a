// The files are joined into one module, and this is the last.

startCopy();
// Only the overview has a filter and a map.
if (filterBox) {
  startMap();
  startFilter();
}
startRefresh();
document.body.classList.add("is-started");
showAges();
setInterval(showAges, 1000);
