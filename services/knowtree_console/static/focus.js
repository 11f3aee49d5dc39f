// Keeps the keyboard's place when a part of the page is replaced, or the page loads again.
"use strict";

const FOCUSABLE = "a[href], button, select, textarea, summary, input:not([type=hidden]), [tabindex]";
const PLACE = "knowtree-focus";

/** What a control is about. It does not depend on the control's place, which an update can change. */
function identityOf(control) {
  const about = [...(control.form?.querySelectorAll("input[type=hidden]") ?? [])]
    .filter((field) => ["student", "node", "kind", "id", "version", "item"].includes(field.name))
    .map((field) => field.value);
  const action = control.form?.getAttribute("action")?.split("?")[0];
  const value = control.matches("button") ? control.value || control.textContent : "";
  return JSON.stringify([control.tagName, control.id, control.getAttribute("href"), control.name, value, action, about]);
}

function matching(root, identity) {
  return [...root.querySelectorAll(FOCUSABLE)].filter((control) => identityOf(control) === identity);
}

/** Where the focus is under `root`, in a form that outlives the elements, or null if it is elsewhere. */
function placeOfFocus(root) {
  const control = document.activeElement;
  if (control === root || !root.contains(control)) return null;
  const identity = identityOf(control);
  return { identity, nth: matching(root, identity).indexOf(control), part: control.closest("section[id]")?.id };
}

/** Focus the same control again. If it has gone, focus what held it, and never a neighbour. */
function restoreFocus(root, place, options) {
  const alike = matching(root, place.identity);
  const control = alike[place.nth] ?? alike[0];
  const target = control ?? document.getElementById(place.part) ?? root;
  if (!control) target.tabIndex = -1;
  target.focus(options);
  return control;
}

/** Give a part of the page new content. Its focus, scrolling and half-typed text stay as they were. */
function replaceContent(region, html) {
  const place = placeOfFocus(region);
  const typed = document.activeElement.matches("input[type=text]") ? document.activeElement.value : null;
  const wasShown = place && isOnScreen(document.activeElement);
  const scrolls = [...region.querySelectorAll(".scroll")].map((part) => [part.scrollLeft, part.scrollTop]);
  region.innerHTML = html;
  region.querySelectorAll(".scroll").forEach((part, n) => part.scrollTo(...(scrolls[n] ?? [0, 0])));
  prepareGrids(region);
  if (!place) return;
  // A reader who has scrolled away from the focus is not pulled back to it.
  region.toggleAttribute("data-restoring", !wasShown);
  const control = restoreFocus(region, place, { preventScroll: true });
  region.removeAttribute("data-restoring");
  if (control && typed !== null) control.value = typed;
}

function isOnScreen(control) {
  const { left, top, width, height } = control.getBoundingClientRect();
  return control.contains(document.elementFromPoint(left + width / 2, top + height / 2));
}

/** Call this before a form loads the page again. */
function keepFocusOverLoad() {
  sessionStorage.setItem(PLACE, JSON.stringify({ page: location.pathname, place: placeOfFocus(document.body) }));
}

function restoreFocusAfterLoad() {
  const kept = JSON.parse(sessionStorage.getItem(PLACE));
  sessionStorage.removeItem(PLACE);
  const message = document.getElementById("said");
  if (message) message.focus();
  else if (kept?.place && kept.page === location.pathname) restoreFocus(document.body, kept.place);
}

restoreFocusAfterLoad();
