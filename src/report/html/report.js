// @ts-check
"use strict";

/** The minimum height of a timeline and its lock panel in stepping mode, in pixels. */
const MIN_STEPPING_HEIGHT = 380;

/** @type {Map<Element, (key: string) => void>} */
const keyHandlers = new Map();

/**
 * Sizes `timeline` to end at the bottom of the viewport, so that stepping does not scroll the page.
 * @param {HTMLElement} timeline
 * @returns {void}
 */
function fitToViewport(timeline) {
  const headingHeight = timeline.closest("article")?.querySelector("h3")?.offsetHeight ?? 0;
  const top = timeline.getBoundingClientRect().top;
  const targetTop = Math.max(Math.min(top, innerHeight - MIN_STEPPING_HEIGHT), headingHeight);
  timeline.style.setProperty("--stepping-height", `${innerHeight - targetTop}px`);
  timeline.classList.add("stepping");
  scrollBy(0, top - targetTop);
}

/**
 * Scrolls `container` until `row` is visible below the sticky table header.
 * @param {HTMLElement} container
 * @param {Element} row
 * @returns {void}
 */
function scrollToRow(container, row) {
  const containerRect = container.getBoundingClientRect();
  const rect = row.getBoundingClientRect();
  const headerHeight = container.querySelector("thead")?.offsetHeight ?? 0;
  container.scrollTop += Math.min(Math.max(rect.bottom - containerRect.top - container.clientHeight, 0), rect.top - containerRect.top - headerHeight);
}

/**
 * Adds the buttons and the key handler that step through `timeline`.
 * @param {HTMLElement} timeline
 * @returns {void}
 */
function addStepControls(timeline) {
  const rows = [...timeline.querySelectorAll("tbody > tr")];
  const states = [...timeline.querySelectorAll(".state")];
  const container = /** @type {HTMLElement} */ (timeline.querySelector(".scroll"));
  const details = /** @type {HTMLDetailsElement} */ (timeline.querySelector("details"));
  const controls = document.createElement("div");
  const status = document.createElement("span");
  let currentIndex = -1;

  /** @param {number} rowIndex The index of the row to select, or -1 to show all rows. */
  function selectRow(rowIndex) {
    const wasStepping = currentIndex >= 0;
    currentIndex = Math.min(rowIndex, rows.length - 1);
    details.open = currentIndex >= 0;
    rows.forEach((row, index) => {
      row.classList.toggle("current", index === currentIndex);
      row.classList.toggle("ahead", currentIndex >= 0 && index > currentIndex);
      states[index].classList.toggle("current", index === currentIndex);
    });
    status.textContent = currentIndex < 0 ? "or use ← and →" : `${currentIndex + 1} of ${rows.length}; Esc shows all`;
    if (currentIndex < 0) {
      timeline.classList.remove("stepping");
      return;
    }
    if (!wasStepping) fitToViewport(timeline);
    scrollToRow(container, rows[currentIndex]);
  }

  /** @param {string} key */
  function handleKey(key) {
    selectRow(key === "Escape" ? -1 : key === "ArrowRight" ? currentIndex + 1 : Math.max(currentIndex - 1, 0));
  }

  for (const [label, key] of [["← Back", "ArrowLeft"], ["Step →", "ArrowRight"]]) {
    const button = controls.appendChild(document.createElement("button"));
    button.textContent = label;
    button.addEventListener("click", () => handleKey(key));
  }
  status.setAttribute("aria-live", "polite");
  controls.className = "controls";
  controls.append(status);
  timeline.prepend(controls);
  timeline.tabIndex = 0;
  keyHandlers.set(timeline, handleKey);
  selectRow(-1);
}

/**
 * @param {Element} element
 * @returns {number} The height of the part of `element` that is inside the viewport, in pixels.
 */
function getVisibleHeight(element) {
  const rect = element.getBoundingClientRect();
  return Math.min(rect.bottom, innerHeight) - Math.max(rect.top, 0);
}

/**
 * Forwards a stepping key to the focused timeline if that is visible, or else to the first visible timeline.
 * @param {KeyboardEvent} event
 * @returns {void}
 */
function dispatchKeyEvent(event) {
  if (!["ArrowLeft", "ArrowRight", "Escape"].includes(event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
  const visibleTimelines = [...keyHandlers.keys()].filter((timeline) => getVisibleHeight(timeline) > 60);
  const timeline = visibleTimelines.find((candidate) => candidate.contains(document.activeElement)) ?? visibleTimelines[0];
  if (!timeline) return;
  event.preventDefault();
  if (!timeline.contains(document.activeElement)) /** @type {HTMLElement} */ (timeline).focus({ preventScroll: true });
  keyHandlers.get(timeline)?.(event.key);
}

/**
 * @param {Element} replay
 * @returns {void}
 */
function addCopyButton(replay) {
  const command = /** @type {HTMLElement} */ (replay.querySelector("pre"));
  const button = document.createElement("button");
  button.textContent = "Copy";
  button.addEventListener("click", async () => {
    getSelection()?.selectAllChildren(command);
    await navigator.clipboard.writeText(command.textContent ?? "");
    button.textContent = "Copied";
  });
  replay.firstElementChild?.append(button);
}

/**
 * Focuses the timeline that the URL fragment identifies.
 * @returns {void}
 */
function focusFragmentTarget() {
  const timeline = document.getElementById(location.hash.slice(1))?.querySelector(".timeline");
  /** @type {HTMLElement | null | undefined} */ (timeline)?.focus({ preventScroll: true });
}

document.querySelectorAll(".timeline").forEach((timeline) => addStepControls(/** @type {HTMLElement} */ (timeline)));
document.querySelectorAll(".replay").forEach(addCopyButton);
addEventListener("keydown", dispatchKeyEvent);
addEventListener("hashchange", focusFragmentTarget);
addEventListener("load", focusFragmentTarget);
