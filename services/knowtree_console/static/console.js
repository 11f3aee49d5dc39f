// Sends forms without leaving the page, and keeps live parts of it current.
"use strict";

const POLL_MS = 3000;
const SCRIPTED = { "x-fragment": "1" };
const latest = new WeakMap();

async function send(form, submitter) {
  const reply = form.querySelector(".reply");
  const body = new FormData(form, submitter);
  latest.set(form, body);
  form.setAttribute("aria-busy", "true");
  try {
    await window.judgementsSaved?.();
    const response = await fetch(form.getAttribute("action"), { method: "POST", body, headers: SCRIPTED });
    const html = await response.text();
    if (response.headers.has("x-go-to")) location.assign(response.headers.get("x-go-to"));
    else if (latest.get(form) === body) reply.innerHTML = html;
  } catch {
    reply.innerHTML = `<p class="notice bad" role="alert">That could not be sent. If you have changed the file, choose it again.</p>`;
  } finally {
    if (latest.get(form) === body) form.removeAttribute("aria-busy");
  }
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!("scripted" in form.dataset) || submitter?.name === "export") return;
  event.preventDefault();
  const question = submitter?.dataset.confirm;
  if (!form.hasAttribute("aria-busy") && (!question || confirm(question))) send(form, submitter);
});

document.addEventListener("change", ({ target }) => {
  const form = target.form;
  if (form && "onChange" in form.dataset) form.requestSubmit();
  if (!form || !("upload" in form.dataset) || !target.matches("select, [type=file], [data-reading] input")) return;
  if (target.type === "file") form.querySelector(".reply").replaceChildren();
  if (form.elements.file.value) send(form);
});

document.addEventListener("click", ({ target }) => {
  if ("print" in target.dataset) print();
  // A browser reports no change when the same file, now mended, is chosen again.
  if (target.type === "file") {
    target.value = "";
    target.form.querySelector(".reply").replaceChildren();
  }
});

function replace(region, html) {
  const controls = () => [...region.querySelectorAll("a, button")];
  const focused = controls().indexOf(document.activeElement);
  const places = [...region.querySelectorAll(".scroll")].map((own) => [own.scrollLeft, own.scrollTop]);
  region.innerHTML = html;
  region.querySelectorAll(".scroll").forEach((own, n) => own.scrollTo(...(places[n] ?? [0, 0])));
  controls()[focused]?.focus({ preventScroll: true });
}

async function follow(region) {
  let shown = region.innerHTML;
  for (let took = 0; ; ) {
    // A large class is asked for less often, so that it keeps the server busy a fifth of the time at most.
    await new Promise((done) => setTimeout(done, Math.max(POLL_MS, 4 * took)));
    if (document.hidden) continue;
    const start = performance.now();
    const fresh = await fetch(region.dataset.live, { headers: SCRIPTED })
      .then((response) => response.text())
      .then((html) => new DOMParser().parseFromString(html, "text/html").getElementById(region.id))
      .catch(() => null);
    took = performance.now() - start;
    if (fresh && fresh.innerHTML !== shown) replace(region, (shown = fresh.innerHTML));
    for (const status of region.querySelectorAll("[data-status]")) {
      status.textContent = fresh ? "Live" : "Not updating";
      status.classList.toggle("stale", !fresh);
    }
  }
}

document.querySelectorAll("[data-live]").forEach(follow);
