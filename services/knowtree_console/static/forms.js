// Sends forms without leaving the page, and shows each reply in its form.
"use strict";

const SCRIPTED = { "x-fragment": "1" };
const NOT_SENT = `<p class="notice bad" role="alert">That could not be sent. If you have changed the file, choose it again.</p>`;
const latestSent = new WeakMap();

async function send(form, submitter) {
  const reply = form.querySelector(".reply");
  const body = new FormData(form, submitter);
  latestSent.set(form, body);
  form.setAttribute("aria-busy", "true");
  try {
    await window.judgementsSaved?.();
    const response = await fetch(form.getAttribute("action"), { method: "POST", body, headers: SCRIPTED });
    const html = await response.text();
    if (response.headers.has("x-go-to")) {
      keepFocusOverLoad();
      location.assign(response.headers.get("x-go-to"));
    } else if (latestSent.get(form) === body) {
      replaceContent(reply, html);
    }
  } catch {
    replaceContent(reply, NOT_SENT);
  } finally {
    if (latestSent.get(form) === body) form.removeAttribute("aria-busy");
  }
  reply.querySelector("[role=alert]")?.scrollIntoView({ block: "nearest" });
}

/** The name of a file that is chosen in another form, and would be dropped by loading the page. */
function fileChosenBeside(form) {
  const inputs = [...document.querySelectorAll("input[type=file]")];
  return inputs.find((input) => input.form !== form && input.files.length)?.files[0].name;
}

function isConfirmed(form, submitter) {
  const file = fileChosenBeside(form);
  if (file && !confirm(`The file “${file}” has not been sent. Go on without it?`)) return false;
  const question = submitter?.dataset.confirm;
  return !question || confirm(question);
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (submitter?.name === "export") return;
  const goesOn = !form.hasAttribute("aria-busy") && isConfirmed(form, submitter);
  if (!goesOn || "scripted" in form.dataset) event.preventDefault();
  if (goesOn && "scripted" in form.dataset) send(form, submitter);
  else if (goesOn && "onChange" in form.dataset) keepFocusOverLoad();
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
