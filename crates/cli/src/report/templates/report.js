// Ties each finding's log to its lanes. Only a window of the lines is in the page at a time.
"use strict";

/** @typedef {[microseconds: number, node: number, text: string]} Line */

const WINDOW_LINES = 400;
/** This close to an end of the window, in pixels, the window moves. */
const MARGIN = 300;

/**
 * @template {Element} T
 * @param {ParentNode} parent
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T[]}
 */
function all(parent, selector, type) {
  return [...parent.querySelectorAll(selector)].flatMap((it) => (it instanceof type ? [it] : []));
}

/**
 * @param {string} tag
 * @param {(string | Node)[]} children
 */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

class Log {
  /** @param {HTMLElement} section */
  constructor(section) {
    this.section = section;
    this.span = Number(section.dataset.span) / 1000;
    this.failure = Math.floor(Number(section.dataset.failure) / 1000);
    this.view = all(section, ".log", HTMLElement)[0];
    this.search = all(section, "[type=search]", HTMLInputElement)[0];
    this.slider = all(section, "[type=range]", HTMLInputElement)[0];
    this.count = all(section, "output", HTMLElement)[0];
    this.boxes = all(section, ".lanes [type=checkbox]", HTMLInputElement);
    this.names = new Map(this.boxes.map((box) => [Number(box.value), box.parentElement?.textContent ?? ""]));
    /** @type {Line[]} */
    this.lines = JSON.parse(all(section, "script", HTMLElement)[0].textContent ?? "");
    this.shown = this.lines;
    /** The chosen moment, and the line of `shown` that stands for it. */
    this.time = this.failure;
    this.chosen = 0;
    /** The line of `shown` at which the window starts. */
    this.first = 0;
    /** @type {RegExp | null} */
    this.pattern = null;
    this.listen();
    this.filter();
  }

  listen() {
    for (const input of [this.search, ...this.boxes]) {
      input.addEventListener("input", () => this.filter());
    }
    this.slider.addEventListener("input", () => this.go((this.slider.valueAsNumber / 1000) * this.span));
    this.view.addEventListener("scroll", () => this.follow());
    for (const track of all(this.section, ".track", HTMLElement)) {
      track.addEventListener("click", (event) => {
        const { left, width } = track.getBoundingClientRect();
        this.go(((event.clientX - left) / width) * this.span);
      });
    }
    for (const button of all(this.section, "[data-ns]", HTMLElement)) {
      button.addEventListener("click", (event) => {
        event.stopPropagation();
        this.go(Math.floor(Number(button.dataset.ns) / 1000));
        if ("reveal" in button.dataset) this.view.focus();
      });
    }
  }

  filter() {
    const nodes = new Set(this.boxes.filter((box) => box.checked).map((box) => Number(box.value)));
    const literal = this.search.value.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
    this.pattern = literal ? new RegExp(`(${literal})`, "i") : null;
    this.shown = this.lines.filter(([, node, text]) => nodes.has(node) && (this.pattern?.test(text) ?? true));
    this.count.textContent = `${this.shown.length} of ${this.lines.length} lines`;
    this.go(this.time);
  }

  /** @param {number} time */
  go(time) {
    this.time = time;
    this.slider.valueAsNumber = (1000 * time) / this.span;
    this.chosen = Math.max(0, this.shown.findLastIndex(([at]) => at <= time));
    this.draw(this.chosen);
    const row = this.rows()[this.chosen - this.first];
    this.view.scrollTop = row ? row.offsetTop - 0.6 * this.view.clientHeight : 0;
    this.follow();
  }

  rows() {
    return all(this.view, ":scope > div", HTMLElement);
  }

  /** @param {number} middle */
  draw(middle) {
    this.first = Math.max(0, Math.min(middle - WINDOW_LINES / 2, this.shown.length - WINDOW_LINES));
    const rows = this.shown.slice(this.first, this.first + WINDOW_LINES).map(([time, node, text], index) => {
      const parts = this.pattern ? text.split(this.pattern) : [text];
      const body = element("span", ...parts.map((part, at) => (at % 2 ? element("mark", part) : part)));
      const row = element("div", element("time", `${(time / 1e6).toFixed(6)}s`), element("b", this.names.get(node) ?? ""), body);
      row.classList.toggle("note", node === 0);
      row.classList.toggle("failure", node === 0 && time === this.failure);
      row.classList.toggle("here", this.first + index === this.chosen);
      return row;
    });
    this.view.replaceChildren(...rows);
  }

  /** Marks the visible lines in the lanes, and moves the window along with the reader. */
  follow() {
    const { scrollTop, clientHeight, scrollHeight } = this.view;
    const rows = this.rows();
    const [top, bottom] = [scrollTop, scrollTop + clientHeight].map(
      (y) => this.first + Math.max(0, rows.findLastIndex((row) => row.offsetTop <= y)),
    );
    const place = (/** @type {number} */ index) => `${Math.min(100, (100 * (this.shown[index]?.[0] ?? this.time)) / this.span)}%`;
    this.section.style.setProperty("--view-from", place(top));
    this.section.style.setProperty("--view-to", place(bottom));
    const needsEarlier = scrollTop < MARGIN && this.first > 0;
    const needsLater = scrollTop + clientHeight > scrollHeight - MARGIN && this.first + rows.length < this.shown.length;
    if (needsEarlier || needsLater) {
      const offset = scrollTop - rows[top - this.first].offsetTop;
      this.draw(top);
      this.view.scrollTop = this.rows()[top - this.first].offsetTop + offset;
    }
  }
}

all(document, ".finding", HTMLElement).forEach((section) => new Log(section));

for (const button of all(document, "[data-copy]", HTMLElement)) {
  button.addEventListener("click", async () => {
    const [code] = all(button.parentElement ?? button, "code", HTMLElement);
    getSelection()?.selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
  });
}
