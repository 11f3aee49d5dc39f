// The grid of judgements. They are sent one at a time, so the last word on a cell stands.
"use strict";

const grid = document.getElementById("judge");
const cells = [...(grid?.querySelectorAll("button") ?? [])];
const nodes = [...(grid?.querySelectorAll("[data-node]") ?? [])].map((heading) => heading.dataset.node);
const WORDS = { m: "yes", y: "yes", 1: "yes", n: "no", 0: "no" };
const AFTER_CLICK = { clear: "yes", yes: "no", no: "clear" };

const atFirst = new Map(cells.map((cell) => [cell, cell.dataset.label]));
const onServer = new Map(atFirst);
const failed = new Set();
/** Each judgement made on this sheet, with what its cell said before. */
const made = [];
let queue = Promise.resolve();
let waiting = 0;

window.judgementsSaved = () => queue;

function showCounts(status) {
  const saved = cells.filter((cell) => onServer.get(cell) !== atFirst.get(cell)).length;
  const lost = failed.size ? ` ${failed.size} could not be saved: see the cells marked “Not saved”.` : "";
  status.textContent = `${saved} saved.${lost}`;
  status.classList.toggle("notice", failed.size > 0);
  status.classList.toggle("bad", failed.size > 0);
}

async function save(cell, word) {
  const status = document.getElementById("saved");
  const form = status.closest("form");
  const body = new FormData(form);
  body.set("student", cell.closest("tr").dataset.student);
  body.set("node", nodes[cell.parentElement.cellIndex - 1]);
  body.set("mastered", word);
  const request = { method: "POST", body, headers: SCRIPTED, signal: AbortSignal.timeout(30_000) };
  const response = await fetch(form.action, request).catch(() => null);
  if (response?.ok) {
    onServer.set(cell, word);
    failed.delete(cell);
  } else {
    failed.add(cell);
  }
  if (response && !response.ok) form.querySelector(".reply").innerHTML = await response.text().catch(() => "");
  if (!failed.size) form.querySelector(".reply").replaceChildren();
  cell.classList.toggle("failed", failed.has(cell));
  waiting--;
  if (!waiting) cells.forEach((each) => (each.dataset.label = onServer.get(each)));
  showCounts(status);
}

function setLabel(cell, word) {
  cell.dataset.label = word;
  waiting++;
  queue = queue.then(() => save(cell, word));
}

function judge(cell, word) {
  made.push({ cell, before: cell.dataset.label });
  setLabel(cell, word);
}

/** Clear the cell. On an empty one, where M and N leave the focus, undo the last judgement. */
function clearOrUndo(cell) {
  if (cell.dataset.label !== "clear") return setLabel(cell, "clear");
  while (made.length) {
    const last = made.pop();
    if (last.cell.dataset.label === last.before) continue;
    setLabel(last.cell, last.before);
    return last.cell.focus();
  }
}

grid?.addEventListener("keydown", (event) => {
  const at = cells.indexOf(event.target);
  const key = event.key.toLowerCase();
  const isClearing = key === "backspace" || key === "delete";
  if (at < 0 || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!(key in WORDS || key === " " || isClearing)) return;
  event.preventDefault();
  if (key === " ") return cells[at + 1]?.focus();
  if (event.repeat) return;
  if (isClearing) return clearOrUndo(cells[at]);
  judge(cells[at], WORDS[key]);
  cells.slice(at + 1).find((cell) => cell.dataset.label === "clear")?.focus();
});

// Some browsers press a button when the space bar comes up, wherever it went down.
grid?.addEventListener("keyup", (event) => event.key === " " && event.preventDefault());

grid?.addEventListener("click", ({ target }) => {
  const cell = target.closest("button");
  if (!cell) return;
  cell.focus();
  judge(cell, AFTER_CLICK[cell.dataset.label]);
});

// An export, or the next page, must have the judgements that are still on their way.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || !waiting) return;
  event.preventDefault();
  queue.then(() => failed.size || link.click());
});

addEventListener("beforeunload", (event) => waiting && event.preventDefault());
if (document.activeElement === document.body) (cells.find((cell) => cell.dataset.label === "clear") ?? cells[0])?.focus();
