// The grid of judgements. They are sent one at a time, so the last word on a cell stands.
"use strict";

const grid = document.getElementById("judge");
const cells = [...(grid?.querySelectorAll("button") ?? [])];
const nodes = [...(grid?.querySelectorAll("[data-node]") ?? [])].map((own) => own.dataset.node);
const WORDS = { m: "yes", y: "yes", 1: "yes", n: "no", 0: "no", backspace: "clear", delete: "clear" };
const MOVES = { arrowleft: -1, arrowright: 1, " ": 1, arrowup: -nodes.length, arrowdown: nodes.length };
const NEXT = { clear: "yes", yes: "no", no: "clear" };
const kept = new Map(cells.map((cell) => [cell, cell.dataset.label]));
let queue = Promise.resolve(), waiting = 0, saved = 0, lost = 0;

window.judgementsSaved = () => queue;

function focus(cell) {
  if (!cell) return;
  cells.forEach((own) => (own.tabIndex = own === cell ? 0 : -1));
  cell.focus();
}

async function save(cell, word) {
  const status = document.getElementById("saved"), form = status.closest("form");
  const body = new FormData(form);
  body.set("student", cell.closest("tr").dataset.student);
  body.set("node", nodes[cell.parentElement.cellIndex - 1]);
  body.set("mastered", word);
  const response = await fetch(form.action, { method: "POST", body, headers: SCRIPTED }).catch(() => null);
  if (response?.ok) {
    kept.set(cell, word);
    saved++;
  } else {
    form.querySelector(".reply").innerHTML = response ? await response.text() : "";
    lost++;
  }
  if (!--waiting) cells.forEach((own) => (own.dataset.label = kept.get(own)));
  status.textContent = `${saved} saved.` + (lost ? ` ${lost} could not be saved, and are undone here.` : "");
  status.classList.toggle("notice", lost > 0);
  status.classList.toggle("bad", lost > 0);
}

function judge(cell, word) {
  cell.dataset.label = word;
  waiting++;
  queue = queue.then(() => save(cell, word));
}

grid?.addEventListener("keydown", (event) => {
  const at = cells.indexOf(event.target), key = event.key.toLowerCase();
  if (at < 0 || event.ctrlKey || event.metaKey || event.altKey || !(key in WORDS || key in MOVES)) return;
  event.preventDefault();
  if (key in MOVES) return focus(cells[at + MOVES[key]]);
  if (event.repeat) return;
  judge(cells[at], WORDS[key]);
  if (WORDS[key] !== "clear") focus(cells.slice(at + 1).find((own) => own.dataset.label === "clear"));
});

// Some browsers press a button when the space bar comes up, wherever it went down.
grid?.addEventListener("keyup", (event) => event.key === " " && event.preventDefault());

grid?.addEventListener("click", ({ target }) => {
  const cell = target.closest("button");
  if (!cell) return;
  focus(cell);
  judge(cell, NEXT[cell.dataset.label]);
});

addEventListener("beforeunload", (event) => waiting && event.preventDefault());
focus(cells.find((own) => own.dataset.label === "clear") ?? cells[0]);
