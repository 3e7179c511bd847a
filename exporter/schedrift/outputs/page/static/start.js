// The files are joined into one module, and this is the last.

startMap();
startFilter();
startRefresh();
showAges();
setInterval(showAges, 1000);
