// Dash sliders have no accessible name, so copy the aria-label of the enclosing control.
new MutationObserver(() => {
  for (const thumb of document.querySelectorAll("[role=slider]:not([data-named])")) {
    const controlLabel = thumb.closest("[role=group]").ariaLabel;
    thumb.dataset.named = "";
    thumb.ariaLabel = `${controlLabel} ${thumb.ariaLabel ?? ""}`.trim();
  }
}).observe(document.documentElement, { subtree: true, childList: true });
