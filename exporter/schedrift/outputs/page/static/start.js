// The files are joined into one module, and this is the last.

startCopy();
startMap();
startFilter();
startRefresh();
document.body.classList.add("is-started");
showAges();
setInterval(showAges, 1000);
