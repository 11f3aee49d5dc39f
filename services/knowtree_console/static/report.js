// Shows the view that the address names. While scripts run, a noscript element holds plain text.
"use strict";

async function show() {
  const asked = location.hash;
  const source = document.querySelector(`noscript[id="${CSS.escape(asked.slice(1))}"]`) ?? document.querySelector("noscript");
  let html = source.textContent;
  if (!html.includes("<")) {
    const bytes = Uint8Array.from(atob(html), (letter) => letter.charCodeAt(0));
    html = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  }
  if (asked !== location.hash) return;
  document.getElementById("view").innerHTML = html;
  prepareGrids(document);
  if (asked) document.getElementById("view").focus();
  scrollTo(0, 0);
}

// The address names the view, so the skip link must not change it.
document.querySelector(".skip").addEventListener("click", (event) => {
  event.preventDefault();
  document.getElementById("view").focus();
});
addEventListener("hashchange", show);
show();
