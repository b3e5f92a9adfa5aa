// After the response, reset a <select> to the server's value, which reverts a rejected selection.
document.addEventListener("change", async ({ target }) => {
  if (!target.matches("select")) return;
  const eventPromise = window.cofunction.waitForEvents();
  await eventPromise;
  const serverOption = target.querySelector("[data-selected=True]");
  if (serverOption && eventPromise === window.cofunction.waitForEvents()) serverOption.selected = true;
});
