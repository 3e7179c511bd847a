// Fetches the page again, and swaps in the regions that changed.

const REFRESH_MS = 3000;
const PATIENCE_MS = 15000;
const OLD_AUDIT_SECONDS = 600;

// As the exporter sent them, before the filter and the ages touched them.
const sentRegions = new Map(
  [...document.querySelectorAll("[data-region]")].map((region) => [region.id, region.outerHTML]),
);
const openDetails = new Map();
let sentPage = "";
let sentTag = "";
let sentTitle = document.title;
let lastContact = Date.now();
let failure = "";
let isPaused = false;

async function fetchPage() {
  // Not location.href, which may hold a password: fetch refuses those.
  const address = location.origin + location.pathname + location.search;
  const options = { signal: AbortSignal.timeout(PATIENCE_MS), headers: sentTag ? { "If-None-Match": sentTag } : {} };
  const response = await fetch(address, { ...options, ...sentForm() }).catch(() => {
    throw new Error("schedrift does not answer");
  });
  // A view whose subject is gone says so with 404.
  const isPage = response.ok || (response.status === 404 && response.headers.has("ETag"));
  if (!isPage && response.status !== 304) throw new Error(`the answer was HTTP ${response.status}`);
  setClock(response.headers.get("Date"));
  return isPage ? { html: await response.text(), tag: response.headers.get("ETag") } : { html: sentPage, tag: sentTag };
}

// A forecast is refreshed for the manifest that was sent, whatever has been typed since.
function sentForm() {
  const fields = [...document.querySelectorAll("form[data-sent] [name]")];
  const body = new URLSearchParams(fields.map((field) => [field.name, field.defaultValue]));
  return fields.length ? { method: "POST", body } : {};
}

function adopt(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const { edition } = fresh.documentElement.dataset;
  if (!edition) throw new Error("the answer was not schedrift's page");
  if (edition !== document.documentElement.dataset.edition) return location.reload();

  const restorePlace = rememberPlace();
  for (const details of document.querySelectorAll("details")) openDetails.set(details.id, details.open);
  for (const region of fresh.querySelectorAll("[data-region]")) {
    const sent = region.outerHTML;
    if (sent === sentRegions.get(region.id)) continue;
    sentRegions.set(region.id, sent);
    for (const details of region.querySelectorAll("details")) {
      details.open = openDetails.get(details.id) ?? details.open;
    }
    document.getElementById(region.id).replaceWith(region);
  }
  sentTitle = fresh.title;
  if (filterBox) applyFilter();
  showAges();
  restorePlace();
}

// Rows come and go above the reader, so the place is a row in sight and not a number of pixels.
function rememberPlace() {
  const top = (element) => element.getBoundingClientRect().top;
  const scrolled = scrollY;
  const inSight = [...document.querySelectorAll(".group:not([hidden]), [open] > .row:not([hidden])")]
    .map((element) => ({ id: element.id, top: top(element) }))
    .filter((each) => scrolled > 0 && each.top > 0 && each.top < innerHeight);
  const mapScrolled = document.getElementById("map")?.scrollTop;
  const focused = document.activeElement;
  const focusedId = focused.closest("[id]")?.id;

  return () => {
    if (!focused.isConnected) {
      const owner = document.getElementById(focusedId);
      const heir =
        focusedId === "map"
          ? mapCells().find((cell) => cell.value === focused.value)
          : (owner?.querySelector("summary") ?? owner);
      heir?.focus({ preventScroll: true });
    }
    document.getElementById("map")?.scrollTo(0, mapScrolled);
    const kept = inSight.find(({ id }) => document.getElementById(id)?.offsetParent);
    scrollTo(scrollX, kept ? scrollY + top(document.getElementById(kept.id)) - kept.top : scrolled);
  };
}

function whyOutdated() {
  const since = new Date(lastContact).toLocaleTimeString();
  if (isPaused) return `Paused. This is the page as of ${since}.`;
  if (failure) return `Cannot refresh: ${failure}. This is the page as of ${since}. Still trying.`;
  const age = secondsSince(document.querySelector("[data-finished]").dataset.finished);
  return age > OLD_AUDIT_SECONDS ? `The last audit ended ${duration(age)} ago.` : "";
}

function showFreshness() {
  const why = whyOutdated();
  const notice = document.getElementById("outdated");
  setText(notice, why);
  notice.hidden = !why;
  document.body.classList.toggle("is-outdated", Boolean(why) && !isPaused);
  // A tab in the background shows only its title, which must not pass old news for good.
  const doubt = isPaused ? "Paused" : failure ? "Cannot refresh" : "Out of date";
  document.title = why ? `${doubt} · schedrift` : sentTitle;
}

async function refresh() {
  try {
    const { html, tag } = await fetchPage();
    if (isPaused) return;
    if (html !== sentPage) adopt(html);
    [sentPage, sentTag] = [html, tag];
    lastContact = Date.now();
    failure = "";
  } catch (error) {
    failure = error.message;
  }
  showFreshness();
}

function startRefresh() {
  let isBusy = false;
  async function refreshIfWanted() {
    if (isBusy || isPaused || document.hidden) return;
    isBusy = true;
    await refresh();
    isBusy = false;
  }
  const pause = document.getElementById("pause");
  pause.addEventListener("click", () => {
    isPaused = !isPaused;
    setText(pause, isPaused ? "Resume" : "Pause");
    showFreshness();
    refreshIfWanted();
  });
  document.addEventListener("visibilitychange", refreshIfWanted);
  setInterval(refreshIfWanted, REFRESH_MS);
}
