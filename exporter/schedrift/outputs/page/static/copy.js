// The clipboard API is only there on HTTPS, and this page is often served without.

function copyCommand(button) {
  getSelection().selectAllChildren(button.previousElementSibling);
  button.dataset.result = document.execCommand("copy") ? "Copied" : "Selected";
  setTimeout(() => delete button.dataset.result, 1500);
}

function startCopy() {
  document.addEventListener("click", ({ target }) => {
    if (target.matches(".copy")) copyCommand(target);
  });
}
