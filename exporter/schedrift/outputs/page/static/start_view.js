// This is the last of the files that make up the module of a job's, pod's or node's page.

startCopy();
document.body.classList.add("is-started");
showAges();
setInterval(showAges, 1000);
