// The buttons that copy a command.

const CONFIRMED_MS = 2000;

addEventListener("click", async ({ target: button }) => {
  if (!button.matches(".copy")) return;
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  // Browsers offer the clipboard only over HTTPS and on localhost.
  if (navigator.clipboard) await navigator.clipboard.writeText(code.textContent);
  else if (!document.execCommand("copy")) return;
  button.toggleAttribute("data-copied", true);
  setTimeout(() => button.removeAttribute("data-copied"), CONFIRMED_MS);
});
