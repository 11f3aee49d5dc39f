// A table with role="grid" is one stop for the Tab key, and the arrow keys move within it.
"use strict";

const CONTROLS = "a[href], button";

/** The links and buttons in a part of a grid, but for those in a heading that is hidden. */
function controlsOf(part) {
  return [...part.querySelectorAll(CONTROLS)].filter((control) => control.getClientRects().length);
}

/** Leave only the first control of each grid under `root` to the Tab key. */
function prepareGrids(root) {
  for (const grid of root.querySelectorAll("[role=grid]")) {
    for (const control of grid.querySelectorAll(CONTROLS)) control.tabIndex = -1;
    const first = [...grid.querySelectorAll(CONTROLS)].find((control) => control.getClientRects().length);
    if (first) first.tabIndex = 0;
  }
}

/** The control in the same column of the nearest row above or below that has any. */
function controlInNextRow(control, step) {
  const cell = control.closest("th, td");
  const rows = [...cell.closest("table").rows];
  for (let at = cell.parentElement.rowIndex + step; rows[at]; at += step) {
    const sameColumn = rows[at].cells[cell.cellIndex];
    const found = (sameColumn && controlsOf(sameColumn)[0]) ?? controlsOf(rows[at])[0];
    if (found) return found;
  }
}

function controlAfterKey(control, key) {
  if (key === "ArrowUp" || key === "ArrowDown") return controlInNextRow(control, key === "ArrowUp" ? -1 : 1);
  if (key === "Home" || key === "End") return controlsOf(control.closest("tr")).at(key === "Home" ? 0 : -1);
  const all = controlsOf(control.closest("table"));
  return all[all.indexOf(control) + (key === "ArrowLeft" ? -1 : 1)];
}

/** Scroll so that neither the fixed heading nor the fixed first column covers the control. */
function reveal(control) {
  const scroller = control.closest(".scroll");
  const cell = control.closest("th, td");
  const table = cell.closest("table");
  if (scroller && table.matches(".heat")) {
    scroller.style.scrollPaddingTop = cell.closest("thead") ? "0" : `${table.tHead.offsetHeight + 4}px`;
    scroller.style.scrollPaddingLeft = cell.cellIndex ? `${table.rows[0].cells[0].offsetWidth + 4}px` : "0";
  }
  control.scrollIntoView({ block: "nearest", inline: "nearest" });
}

document.addEventListener("keydown", (event) => {
  const control = event.target;
  const isMove = /^(Arrow(Up|Down|Left|Right)|Home|End)$/.test(event.key);
  if (!isMove || event.altKey || event.metaKey || !control.matches(`[role=grid] :is(${CONTROLS})`)) return;
  event.preventDefault();
  controlAfterKey(control, event.key)?.focus({ preventScroll: true });
});

document.addEventListener("focusin", ({ target }) => {
  const grid = target.closest("[role=grid]");
  if (!grid || !target.matches(CONTROLS)) return;
  for (const other of grid.querySelectorAll("[tabindex='0']")) other.tabIndex = -1;
  target.tabIndex = 0;
  // Scrolling between the press and the release of a mouse would lose the click.
  if (target.matches(":focus-visible") && !grid.closest("[data-restoring]")) reveal(target);
});

prepareGrids(document);
