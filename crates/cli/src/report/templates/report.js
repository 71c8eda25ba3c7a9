// Ties each finding's log to its lanes. Only a window of the lines is in the page at a time.
// The address holds the view, so that a link, a reload and Back all show the same.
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

/** @param {number} microseconds */
function moment(microseconds) {
  return `${(microseconds / 1e6).toFixed(6)}s`;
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
    this.around = all(section, ".around input", HTMLInputElement).at(0);
    this.names = new Map(this.boxes.map((box) => [Number(box.value), box.parentElement?.textContent ?? ""]));
    /** @type {Line[]} */
    this.lines = JSON.parse(all(section, "script", HTMLElement)[0].textContent ?? "");
    /** The indexes of the lines that are shown. @type {number[]} */
    this.shown = [];
    /** The index of the chosen line. */
    this.chosen = 0;
    /** After a jump, that line is shown even if the filters would hide it. */
    this.isPinned = false;
    /** The place in `shown` at which the window starts. */
    this.first = 0;
    /** @type {RegExp | null} */
    this.pattern = null;
    /** What made the latest entry of the browser's history. @type {EventTarget | null} */
    this.lastControl = null;
    this.listen();
  }

  listen() {
    for (const input of [this.search, ...this.boxes]) {
      input.addEventListener("input", () => {
        this.isPinned = false;
        this.commit(input === this.search ? input : null);
      });
    }
    this.around?.addEventListener("input", () => {
      this.commit(null);
      all(this.section, ".impossible", HTMLElement).at(0)?.scrollIntoView({ block: "nearest" });
    });
    this.slider.addEventListener("input", () => {
      this.jump(this.lineAt((this.slider.valueAsNumber / 1000) * this.span), this.slider);
    });
    this.view.addEventListener("scroll", () => this.follow());
    for (const track of all(this.section, ".track", HTMLElement)) {
      track.addEventListener("click", (event) => {
        const { left, width } = track.getBoundingClientRect();
        this.jump(this.lineAt(((event.clientX - left) / width) * this.span), null);
      });
      track.addEventListener("keydown", (event) => this.step(track, event));
    }
    for (const button of all(this.section, "[data-ns]", HTMLElement)) {
      button.addEventListener("click", (event) => {
        event.stopPropagation();
        this.jump(this.lineAt(Math.floor(Number(button.dataset.ns) / 1000)), null);
        if ("reveal" in button.dataset) this.view.focus({ preventScroll: true });
      });
    }
  }

  /**
   * Moves through the lines of a lane's node.
   * @param {HTMLElement} track
   * @param {KeyboardEvent} event
   */
  step(track, event) {
    const own = [...this.lines.keys()].filter((index) => this.lines[index][1] === Number(track.dataset.node));
    const targets = {
      ArrowLeft: own.findLast((index) => index < this.chosen),
      ArrowRight: own.find((index) => index > this.chosen),
      Home: own.at(0),
      End: own.at(-1),
    };
    const target = new Map(Object.entries(targets)).get(event.key);
    if (target === undefined || event.altKey) return;
    event.preventDefault();
    this.jump(target, track);
  }

  /**
   * The last line up to this time. At the very time of a note, such as a fault's, it is that note.
   * @param {number} time
   */
  lineAt(time) {
    const note = this.lines.findLastIndex(([at, node]) => at === time && node === 0);
    return note >= 0 ? note : Math.max(0, this.lines.findLastIndex(([at]) => at <= time));
  }

  /**
   * @param {number} index
   * @param {EventTarget | null} control
   */
  jump(index, control) {
    [this.chosen, this.isPinned] = [index, true];
    this.commit(control);
    if (!control) all(this.view, ".here", HTMLElement).at(0)?.scrollIntoView({ block: "nearest" });
  }

  /**
   * Shows the view, and puts it in the address. A run of keys or of dragging makes one entry.
   * @param {EventTarget | null} control
   */
  commit(control) {
    const hidden = this.boxes.filter((box) => !box.checked).map((box) => box.value);
    const fields = {
      line: String(this.chosen),
      pin: this.isPinned ? "1" : "",
      find: this.search.value,
      hide: hidden.join(" "),
      around: this.around?.checked ? "1" : "",
    };
    const address = `#${this.section.id}?${new URLSearchParams(Object.entries(fields).filter(([, it]) => it))}`;
    history[control && control === this.lastControl ? "replaceState" : "pushState"](null, "", address);
    this.lastControl = control;
    this.show();
  }

  /** @param {URLSearchParams} fields */
  restore(fields) {
    const [line, hidden] = [Number(fields.get("line") ?? NaN), (fields.get("hide") ?? "").split(" ")];
    this.chosen = line in this.lines ? line : this.lineAt(this.failure);
    this.isPinned = fields.has("pin");
    this.search.value = fields.get("find") ?? "";
    for (const box of this.boxes) box.checked = !hidden.includes(box.value);
    if (this.around) this.around.checked = fields.has("around");
    this.lastControl = null;
    this.show();
  }

  show() {
    const nodes = new Set(this.boxes.filter((box) => box.checked).map((box) => Number(box.value)));
    const literal = this.search.value.trim().replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
    this.pattern = literal ? new RegExp(`(${literal})`, "i") : null;
    const fits = (/** @type {Line} */ [time, node, text]) =>
      nodes.has(node) && (this.pattern?.test(`${moment(time)} ${this.names.get(node)} ${text}`) ?? true);
    this.shown = [...this.lines.keys()].filter((index) => fits(this.lines[index]) || (this.isPinned && index === this.chosen));
    this.count.textContent = `${this.shown.length} of ${this.lines.length} lines`;
    this.slider.valueAsNumber = this.lastControl === this.slider ? this.slider.valueAsNumber : (1000 * this.timeOf(this.chosen)) / this.span;
    const place = Math.max(0, this.shown.findLastIndex((index) => index <= this.chosen));
    this.draw(place);
    const row = this.rows()[place - this.first];
    this.view.scrollTop = row ? row.offsetTop - 0.6 * this.view.clientHeight : 0;
    this.follow();
  }

  /** @param {number} index */
  timeOf(index) {
    return this.lines[index]?.[0] ?? this.failure;
  }

  rows() {
    return all(this.view, ":scope > div", HTMLElement);
  }

  /** @param {number} middle */
  draw(middle) {
    this.first = Math.max(0, Math.min(middle - WINDOW_LINES / 2, this.shown.length - WINDOW_LINES));
    this.view.replaceChildren(...this.shown.slice(this.first, this.first + WINDOW_LINES).map((index) => this.row(index)));
  }

  /** @param {number} index */
  row(index) {
    const [time, node, text] = this.lines[index];
    const marked = (/** @type {string} */ it) =>
      (this.pattern ? it.split(this.pattern) : [it]).map((part, at) => (at % 2 ? element("mark", part) : part));
    const when = element(this.pattern ? "button" : "time", ...marked(moment(time)));
    if (this.pattern) {
      when.title = "Show this line in its context";
      when.addEventListener("click", () => {
        this.search.value = "";
        this.jump(index, null);
        this.view.focus({ preventScroll: true });
      });
    }
    const row = element("div", when, element("b", ...marked(this.names.get(node) ?? "")), element("span", ...marked(text)));
    row.classList.toggle("note", node === 0);
    row.classList.toggle("failure", node === 0 && time === this.failure);
    row.classList.toggle("here", index === this.chosen);
    return row;
  }

  /** Marks the visible lines in the lanes, and moves the window along with the reader. */
  follow() {
    const { scrollTop, clientHeight, scrollHeight } = this.view;
    const rows = this.rows();
    const [top, bottom] = [scrollTop, scrollTop + clientHeight].map(
      (y) => this.first + Math.max(0, rows.findLastIndex((row) => row.offsetTop <= y)),
    );
    const place = (/** @type {number} */ at) => `${Math.min(100, (100 * this.timeOf(this.shown[at] ?? this.chosen)) / this.span)}%`;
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

const logs = all(document, ".finding", HTMLElement).map((section) => new Log(section));

function followAddress() {
  const [id, query] = location.hash.slice(1).split("?");
  for (const log of logs) {
    const isChosen = log.section.id === id;
    log.restore(new URLSearchParams(isChosen ? query : ""));
    if (isChosen && query) log.view.scrollIntoView({ block: "nearest" });
  }
}

addEventListener("hashchange", followAddress);
followAddress();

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
