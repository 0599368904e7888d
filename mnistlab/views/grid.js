// The image grid, for Streamlit and for anywidget. grid.py holds the state and describes the payload.
// Names from datasets only ever go into textContent or onto a canvas.

const LAYOUT = `
<div data-part="filters"></div>
<div class="bar">
  <span data-part="counts" role="status"></span>
  <button data-part="all">Select all</button>
  <button data-part="clear">Clear</button>
  <button data-part="drop" title="Leave the selected images out of exports">Drop</button>
  <select data-part="relabel" aria-label="Relabel the selected images"></select>
  <button data-part="undo">Undo</button>
  <span class="pager">
    <input data-part="zoom" type="range" min="0" max="5" aria-label="Zoom" title="Zoom">
    <button data-part="previous" aria-label="Previous page">‹</button>
    <span data-part="span"></span>
    <button data-part="next" aria-label="Next page">›</button>
  </span>
</div>
<div class="body">
  <div data-part="scroller"><div data-part="spacer">
    <canvas data-part="tiles" tabindex="0" role="application"
      aria-label="Images. Arrow keys inspect, Space selects, Page Up and Page Down turn the page."></canvas>
  </div><p data-part="empty"></p></div>
  <aside data-part="inspector">
    <div aria-live="polite"><b data-part="title"></b> <span data-part="place"></span></div>
    <canvas data-part="large"></canvas>
    <table data-part="values" aria-label="Pixel values around the pointer"></table>
    <div data-part="facts"></div>
    <div data-part="alike"></div>
    <small>Shift-click or drag selects a run, Ctrl-click one more. Arrow keys move.</small>
  </aside>
</div>`;
const GAP = 4, CHIP = 13, ZOOMS = [28, 42, 56, 84, 112, 168], ATLAS_COLUMNS = 25, CHIPS_LETTERS = 120;
const number = (value) => value.toLocaleString("en");
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
// Hundreds of tiny copies are quicker in memory than through the graphics card.
const contextOf = (canvas) => canvas.getContext("2d", { willReadFrequently: true });

function decode(bytes) {
  const length = new DataView(bytes.buffer, bytes.byteOffset).getUint32(0, true);
  const page = JSON.parse(new TextDecoder().decode(bytes.subarray(4, 4 + length)));
  const pixels = bytes.subarray(4 + length);
  page.values = page.isBytes ? pixels : new Float32Array(new Uint8Array(pixels).buffer);
  [page.height, page.width, page.channels = 1] = page.shape;
  return page;
}

// Giving a canvas a size, even the one it has, discards its memory.
function blank(canvas, width, height) {
  if (canvas.width !== Math.floor(width) || canvas.height !== Math.floor(height)) Object.assign(canvas, { width, height });
  const context = contextOf(canvas);
  context.reset();
  return context;
}

// All of a page's images in one canvas, from which tiles are copied.
class Atlas {
  canvas = make("canvas");

  fill({ values, isBytes, rows, height, width, channels, range: [low, high] }) {
    const across = ATLAS_COLUMNS * width, down = Math.max(1, Math.ceil(rows.length / ATLAS_COLUMNS)) * height;
    if (this.picture?.width !== across || this.picture.height !== down) this.picture = new ImageData(across, down);
    const level = (value) => clamp(Math.round(((value - low) * 255) / (high - low)), 0, 255);
    const colour = (red, green, blue) => // NaN shows as magenta.
      red !== red ? 0xffff00ff : level(red) | (level(green) << 8) | (level(blue) << 16) | 0xff000000;
    const greys = isBytes && channels === 1 && Int32Array.from({ length: 256 }, (_, grey) => colour(grey, grey, grey));
    const out = new Int32Array(this.picture.data.buffer), step = channels === 3 ? 1 : 0;
    for (let line = 0, from = 0; line < rows.length * height; line++) {
      const index = Math.floor(line / height);
      let to = (Math.floor(index / ATLAS_COLUMNS) * height + (line % height)) * across + (index % ATLAS_COLUMNS) * width;
      const end = to + width;
      if (greys) while (to < end) out[to++] = greys[values[from++]];
      else for (; to < end; from += channels) out[to++] = colour(values[from], values[from + step], values[from + 2 * step]);
    }
    blank(this.canvas, across, down).putImageData(this.picture, 0, 0);
  }
}

// Until the user zooms: hundreds at once, but larger on a large screen, for large images or for a few.
function usualZoom({ width, height, totals: { filtered } }) {
  const forScreen = innerWidth > 1600 ? 2 : devicePixelRatio > 1 ? 1 : 0;
  return Math.max(forScreen, filtered <= 40 ? 3 : filtered <= 200 || Math.max(width, height) > 48 ? 2 : 0);
}

class Grid {
  constructor(parent) {
    this.root = parent.appendChild(make("div", { className: "mnistlab-grid", innerHTML: LAYOUT }));
    for (const part of this.root.querySelectorAll("[data-part]")) this[part.dataset.part] = part;
    Object.assign(this, { sender: String(Math.random()), sent: 0, pending: [], cursor: 0, anchor: 0, atlas: new Atlas() });
    this.zoom.oninput = () => (sessionStorage.setItem("mnistlab-zoom", this.zoom.value), this.draw(true));
    this.previous.onclick = () => this.emit({ type: "page", by: -1 });
    this.next.onclick = () => this.emit({ type: "page", by: 1 });
    this.all.onclick = () => this.emit({ type: "select", all: true, on: true });
    this.clear.onclick = () => this.emit({ type: "select", rows: [], only: true, on: true });
    this.drop.onclick = () => this.emit({ type: "drop" });
    this.undo.onclick = () => this.emit({ type: "undo", step: this.page.undo.id });
    this.relabel.onchange = () => this.emit({ type: "relabel", label: this.relabel.value });
    this.tiles.onpointerdown = (event) => event.button === 0 && this.press(this.indexAt(event), event);
    this.tiles.onpointermove = (event) => {
      const index = this.indexAt(event);
      if (event.buttons === 1 && index !== null && index !== this.cursor) this.press(index, event, true);
    };
    this.tiles.onkeydown = (event) => this.key(event);
    this.large.onpointermove = ({ offsetX, offsetY }) =>
      this.inspect([offsetX / this.large.clientWidth, offsetY / this.large.clientHeight]);
    this.scroller.onscroll = () => this.draw();
    new ResizeObserver(() => this.page && this.draw()).observe(this.scroller);
  }

  update(bytes, send) {
    const old = this.page, page = decode(bytes);
    if (page.address !== old?.address) this.pending = []; // They were meant for another server's grid.
    else if (page.serial < old?.serial) return this.draw();
    this.page = page;
    const isSamePage = String(old?.rows.slice(0, old.count)) === String(page.rows.slice(0, page.count));
    this.send = send;
    if (page.address !== old?.address || String(old?.rows) !== String(page.rows)) this.atlas.fill(page);
    if (page.seen[0] === this.sender) this.pending = this.pending.filter((event) => event.number > page.seen[1]);
    const hasMoved = !isSamePage || (!this.pending.length && page.rows[this.cursor] !== page.focus);
    if (hasMoved) this.cursor = this.anchor = Math.max(0, page.rows.indexOf(page.focus));
    this.zoom.value = sessionStorage.getItem("mnistlab-zoom") ?? usualZoom(page);
    this.root.style.setProperty("--height", page.frame);
    this.controls();
    if (page.filters) this.chips(page.filters);
    this.refresh(hasMoved);
  }

  emit(event) {
    this.pending.push({ ...event, number: ++this.sent });
    this.send({ sender: this.sender, events: [...this.pending] });
    if (event.type === "select") this.refresh("focus" in event);
  }

  // Shows clicks at once, before Python has answered.
  refresh(reveal) {
    const { rows, count, selected, totals, start } = this.page;
    this.chosen = new Set(selected);
    for (const { type, only, all, on, rows: some } of this.pending) {
      if (type !== "select") continue;
      if (only) this.chosen.clear();
      for (const row of all ? rows.slice(0, count) : some) this.chosen[on ? "add" : "delete"](row);
    }
    this.counts.replaceChildren(...Object.entries(totals).flatMap(([name, total]) =>
      [make("b", { textContent: number(total) }), ` ${name}${name === "selected" ? "" : " · "}`]));
    this.span.textContent = count ? `${number(start + 1)}–${number(start + count)}` : "";
    this.previous.disabled = !start;
    this.next.disabled = start + count >= totals.filtered;
    this.inspector.hidden = !count;
    this.empty.textContent = count ? "" : (this.page.empty ?? "No images match these filters.");
    this.draw(reveal);
    if (count) this.inspect([0.5, 0.5]);
  }

  controls() {
    const { classes = [], undo, totals } = this.page;
    if (!this.relabel.length) this.relabel.append(...[["", "Relabel as…"], ...classes].map(([label, name]) => new Option(name, label)));
    this.relabel.value = "";
    this.all.hidden = !totals.filtered;
    this.clear.hidden = !totals.selected;
    this.drop.hidden = !totals.selected || !this.page.classes;
    this.relabel.hidden = !totals.selected || !classes.length;
    Object.assign(this.undo, { hidden: !undo, title: undo ? `Undo: ${undo.title}` : "" });
  }

  // A chip for each split and class. Where classes are many, only for the chosen ones, beside a search box.
  chips({ splits, split, classes, chosen }) {
    const isShort = classes.reduce((sum, [, name]) => sum + name.length + 4, 0) <= CHIPS_LETTERS;
    const shown = classes.filter(([label]) => isShort || chosen.includes(label)), { palette } = this.page;
    const chip = (textContent, choice) => make("button", { textContent, choice, onclick: () => this.emit({ type: "filter", ...choice }) });
    const group = (ariaLabel, parts) => {
      const element = make("span", { role: "group", ariaLabel });
      element.append(...parts);
      return element;
    };
    if (this.offered !== (this.offered = JSON.stringify([splits, shown]))) {
      const classChips = shown.map(([label, name]) => chip(name, { label }));
      classChips.forEach((one) => one.style.setProperty("--class", palette[Math.abs(one.choice.label) % palette.length]));
      const hadFocus = this.filters.matches(":focus-within");
      this.filters.replaceChildren(
        ...(splits.length > 1 ? [group("Split", [chip("All", { split: null }), ...splits.map((name) => chip(name, { split: name }))])] : []),
        ...(classes.length ? [group("Class", [...(isShort ? [] : this.search(classes)), ...classChips])] : []),
      );
      if (hadFocus) this.filters.querySelector("input")?.focus();
    }
    for (const one of this.filters.querySelectorAll("button")) {
      one.ariaPressed = "split" in one.choice ? one.choice.split === split : chosen.includes(one.choice.label);
    }
  }

  search(classes) {
    const list = make("datalist", { id: `classes-${this.sender}` });
    for (const [, name] of classes) list.append(new Option(name));
    const box = make("input", { placeholder: "Filter by class", ariaLabel: "Filter by class" });
    box.setAttribute("list", list.id);
    box.onchange = () => {
      const typed = box.value.trim(), named = (same) => classes.find(([, name]) => same(name.trim()));
      const [label] = named((name) => name === typed) ?? named((name) => name.toLowerCase() === typed.toLowerCase()) ?? [];
      box.setCustomValidity(label || !typed ? "" : "No class has this name.");
      if (!box.reportValidity()) return;
      box.value = "";
      if (label && !this.page.filters.chosen.includes(label)) this.emit({ type: "filter", label });
    };
    return [box, list];
  }

  press(index, { shiftKey, ctrlKey, metaKey }, isDrag = false) {
    if (index === null) return;
    const { rows } = this.page, adds = ctrlKey || metaKey, extends_ = shiftKey || isDrag;
    if (!extends_) this.anchor = index;
    this.cursor = index;
    const run = rows.slice(Math.min(this.anchor, index), Math.max(this.anchor, index) + 1);
    const on = extends_ || !adds || !this.chosen.has(rows[index]);
    this.emit({ type: "select", rows: run, on, only: !adds, focus: rows[index] });
  }

  key(event) {
    const { count, rows } = this.page, columns = this.columns;
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -count, End: count }[event.key];
    const button = { PageUp: this.previous, PageDown: this.next, Escape: this.clear }[event.key];
    if (move && count) {
      const index = clamp(this.cursor + move, 0, count - 1);
      if (event.shiftKey) this.press(index, event);
      else this.emit({ type: "select", rows: [], on: true, focus: rows[(this.cursor = this.anchor = index)] });
    } else if (button) button.click();
    else if (event.key === "a" && (event.ctrlKey || event.metaKey)) this.all.click();
    else if (count && (event.key === " " || event.key === "Enter")) this.press(this.cursor, { ctrlKey: true });
    else return;
    event.preventDefault();
  }

  indexAt({ offsetX, offsetY }) {
    const column = Math.floor(offsetX / this.cell[0]);
    const index = Math.floor((offsetY + this.scroller.scrollTop) / this.cell[1]) * this.columns + column;
    return column < this.columns && index >= 0 && index < this.page.count ? index : null;
  }

  paint(context, index, x, y, wide, tall) {
    const { width, height } = this.page;
    context.imageSmoothingEnabled = wide < width;
    const from = [(index % ATLAS_COLUMNS) * width, Math.floor(index / ATLAS_COLUMNS) * height];
    context.drawImage(this.atlas.canvas, ...from, width, height, x, y, wide, tall);
  }

  // A whole number of screen pixels for each image pixel keeps every stroke even.
  scaleFor(size) {
    const scale = (size * devicePixelRatio) / Math.max(this.page.width, this.page.height);
    return scale < 1 ? scale : Math.floor(scale + 0.2);
  }

  // Only the lines in view are drawn.
  draw(reveal = false) {
    const { count, rows, labels, names, palette, dropped, relabelled, width, height } = this.page;
    const ratio = devicePixelRatio, scale = this.scaleFor(ZOOMS[this.zoom.value]) / ratio;
    const [wide, tall] = [width * scale, height * scale], chip = labels.some((label) => label !== null) ? CHIP : 0;
    const { clientWidth, clientHeight } = this.scroller;
    this.columns = Math.max(1, Math.floor(clientWidth / (wide + GAP)));
    const cell = (this.cell = [clientWidth / this.columns, tall + chip + GAP + 1]);
    this.spacer.style.height = `${Math.max(clientHeight, Math.ceil(count / this.columns) * cell[1])}px`;
    const line = Math.floor(this.cursor / this.columns) * cell[1];
    if (reveal) this.scroller.scrollTop = clamp(this.scroller.scrollTop, line + cell[1] - clientHeight, line);
    const top = this.scroller.scrollTop, style = getComputedStyle(this.root);
    const context = blank(this.tiles, clientWidth * ratio, clientHeight * ratio);
    this.tiles.style.cssText = `width:${clientWidth}px;height:${clientHeight}px`;
    context.scale(ratio, ratio);
    Object.assign(context, { font: `600 10.5px ${style.fontFamily}`, textAlign: "center" });
    const accent = style.getPropertyValue("--selection"), snap = (value) => Math.round(value * ratio) / ratio;
    const captions = new Map();
    const end = Math.min(count, Math.ceil((top + clientHeight) / cell[1]) * this.columns);
    for (let index = Math.floor(top / cell[1]) * this.columns; index < end; index++) {
      const x = snap((index % this.columns) * cell[0] + GAP / 2), row = rows[index];
      const y = snap(Math.floor(index / this.columns) * cell[1] - top + GAP / 2);
      const label = relabelled[row] ?? labels[index], mark = row in relabelled ? "→" : "";
      context.globalAlpha = dropped.includes(row) ? 0.2 : 1;
      this.paint(context, index, x, y, wide, tall);
      if (label !== null) {
        if (!captions.has(mark + label)) captions.set(mark + label, this.fitted(context, mark, names[label], wide));
        context.fillStyle = palette[Math.abs(label) % palette.length];
        context.fillRect(x, y + tall, wide, chip);
        context.fillStyle = "#fff";
        context.fillText(captions.get(mark + label), x + wide / 2, y + tall + chip - 3, wide - 2);
      }
      context.globalAlpha = 1;
      if (this.chosen.has(row)) {
        context.fillStyle = `${accent}55`;
        context.fillRect(x, y, wide, tall);
      }
      if (this.chosen.has(row) || index === this.cursor) {
        Object.assign(context, { strokeStyle: this.chosen.has(row) ? accent : style.color, lineWidth: 2 });
        context.strokeRect(x - 1, y - 1, wide + 2, tall + chip + 2);
      }
    }
    this.tiles.dataset.painted = `${rows[0]} ${this.page.totals.filtered} ${this.page.totals.selected}`;
  }

  fitted(context, mark, name, room) {
    const letters = [...name].slice(0, 40);
    while (letters.length > 1 && context.measureText(mark + letters.join("")).width > room + 2) letters.pop();
    return mark + letters.join("");
  }

  picture(canvas, index, size) {
    const scale = this.scaleFor(size);
    const context = blank(canvas, Math.ceil(this.page.width * scale), Math.ceil(this.page.height * scale));
    canvas.style.width = `${canvas.width / devicePixelRatio}px`;
    this.paint(context, index, 0, 0, canvas.width, canvas.height);
    return canvas;
  }

  // The image under the cursor, enlarged, with the values around a point given as shares of its sides.
  inspect([across, down]) {
    const { rows, count, labels, names, splits, values, width, height, channels, range, focus } = this.page;
    const index = this.cursor, row = rows[index], changed = this.page.relabelled[row];
    this.title.textContent = (names[labels[index]] ?? "No label") + (changed === undefined ? "" : ` → ${names[changed]}`);
    this.place.textContent = `${splits[index]} · row ${row}${this.page.dropped.includes(row) ? " · dropped" : ""}`;
    const context = contextOf(this.picture(this.large, index, this.inspector.clientWidth - 28));
    const columns = Math.min(width, this.page.isBytes ? 7 : 5), lines = Math.min(height, channels === 3 ? 2 : 5);
    const left = clamp(Math.round(across * width - columns / 2), 0, width - columns);
    const top = clamp(Math.round(down * height - lines / 2), 0, height - lines), scale = this.large.width / width;
    Object.assign(context, { strokeStyle: "#ff9f1c", lineWidth: 1.5 * devicePixelRatio });
    context.strokeRect(left * scale, top * scale, columns * scale, lines * scale);
    this.values.replaceChildren();
    for (let y = top; y < top + lines; y++) {
      const line = this.values.insertRow();
      for (let x = left; x < left + columns; x++) {
        const at = ((index * height + y) * width + x) * channels, pixel = [...values.subarray(at, at + channels)];
        const shades = pixel.map((value) => clamp((255 * (value - range[0])) / (range[1] - range[0]) || 0, 0, 255));
        const textContent = pixel.map((value) => (Number.isInteger(value) ? value : +value.toPrecision(3))).join("\n");
        const [red, green = red, blue = red] = shades;
        Object.assign(line.insertCell(), { textContent, title: `x ${x}, y ${y}` }).style.cssText =
          `background:rgb(${red},${green},${blue});color:${green > 135 ? "#000" : "#fff"}`;
      }
    }
    this.facts.textContent = row === focus ? this.page.facts.join(" · ") : "";
    const alike = row === focus ? rows.slice(count) : [];
    this.alike.replaceChildren(...(alike.length ? [make("small", { textContent: "Nearest neighbours" })] : []));
    alike.forEach((other, rank) => {
      const name = names[labels[count + rank]] ?? "";
      const figure = make("figure", { title: `${name} · ${splits[count + rank]} · row ${other}` });
      figure.append(this.picture(make("canvas"), count + rank, 36), make("figcaption", { textContent: name }));
      this.alike.append(figure);
    });
  }
}

const mounted = new WeakMap();

export default function (component) {
  if (component?.parentElement) {
    const { parentElement, data, setTriggerValue } = component;
    if (!mounted.has(parentElement)) mounted.set(parentElement, new Grid(parentElement));
    const grid = mounted.get(parentElement), rerun = () => setTriggerValue("rerun", true);
    const send = async (message) => {
      const answer = await fetch(grid.page.address, { method: "POST", body: JSON.stringify(message) }).catch(() => null);
      if (!answer?.ok) return (grid.pending = []), grid.refresh(), rerun();
      const bytes = new Uint8Array(await answer.arrayBuffer());
      grid.update(bytes, send);
      if (decode(bytes).needsRerun) requestAnimationFrame(() => setTimeout(rerun)); // After the images are drawn.
    };
    grid.update(data, send);
    return;
  }
  return {
    render({ model, el }) {
      const grid = new Grid(el);
      const update = () => {
        const { buffer, byteOffset, byteLength } = model.get("payload");
        grid.update(new Uint8Array(buffer, byteOffset, byteLength), (message) => model.send(message));
      };
      model.on("change:payload", update);
      update();
    },
  };
}
