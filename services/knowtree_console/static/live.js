// Keeps each part of the page with a data-live address current, and says so when it cannot.
"use strict";

const PAUSE_SECONDS = 3;
const LATE_MS = 5000;
const GIVE_UP_MS = 120_000;

/** `fault` is what to show in place of "Live", or "" while updates come. */
function showStatus(region, fault) {
  for (const status of region.querySelectorAll("[data-status]")) {
    const words = fault || status.dataset.status;
    if (status.textContent !== words) status.textContent = words;
    status.classList.toggle("stale", Boolean(fault));
  }
}

/** The region as the server has it now, or else the `fault` to show. */
async function fetchRegion(region, address) {
  try {
    const response = await fetch(address, { headers: SCRIPTED, signal: AbortSignal.timeout(GIVE_UP_MS) });
    if (response.status === 401) return { fault: "Not updating: reload to sign in again" };
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById(region.id);
    return fresh ? { fresh } : { fault: "Not updating" };
  } catch {
    return { fault: "Not updating" };
  }
}

function pause(milliseconds) {
  return new Promise((done) => setTimeout(done, milliseconds));
}

async function follow(region) {
  const address = region.dataset.live;
  const usualPause = 1000 * (region.dataset.pause ?? PAUSE_SECONDS);
  let shown = null;
  let took = 0;
  if (!("atOnce" in region.dataset)) await pause(usualPause);
  for (;;) {
    while (document.hidden) await pause(250);
    const start = performance.now();
    const isFirstLoad = shown === null && "atOnce" in region.dataset;
    const late = setTimeout(() => isFirstLoad || showStatus(region, "Not updating"), LATE_MS + 2 * took);
    const { fresh, fault } = await fetchRegion(region, address);
    clearTimeout(late);
    if (fresh) took = performance.now() - start;
    if (fresh && fresh.innerHTML !== shown && !isInUse(region)) {
      shown = fresh.innerHTML;
      replaceContent(region, shown);
      if (region.querySelector("[data-reload]") && !hasUnsentWork()) location.reload();
    }
    showStatus(region, fault);
    // A large class is asked for less often, so that it keeps the server busy a fifth of the time at most.
    await pause(Math.min(Math.max(usualPause, 4 * took), GIVE_UP_MS));
  }
}

/** Whether a form in the region is waiting for its reply, which needs the form to be there. */
function isInUse(region) {
  return Boolean(region.querySelector("form[aria-busy]"));
}

function hasUnsentWork() {
  return [...document.querySelectorAll("input, textarea")].some((field) => field.value !== field.defaultValue);
}

document.querySelectorAll("[data-live]").forEach(follow);
