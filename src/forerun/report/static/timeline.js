// Every signal over the whole log, in panels that share one window of time.
"use strict";
const LONGEST_IN_FULL = 120 * DAY;  // beyond which the steps merge into a block, so days are drawn

// The reverse of `Packed.of` in core/timeline.py.
async function unpack({base, unit, data}) {
  const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer()), count = planes.length / 4;
  let sum = 0;
  return Float64Array.from({length: count}, (_, row) => {
    sum += planes[row] | planes[count + row] << 8 | planes[2 * count + row] << 16 | planes[3 * count + row] << 24;
    return sum % 2 ? NaN : base + unit * sum / 2;
  });
}

async function drawTimeline(section) {
  const data = JSON.parse(section.querySelector("script").textContent);
  const find = (id) => section.querySelector("#" + id);
  const step = 1000 * data.step_seconds, breaks = new Set(data.breaks);
  const indexOf = (name) => data.trends.findIndex((trend) => trend.name === name);

  // A row with no value goes in at each break, so that no line crosses a gap.
  const logged = await unpack(data.seconds), rows = [], times = [];
  logged.forEach((seconds, row) => {
    if (breaks.has(row)) rows.push(-1), times.push(times.at(-1) + step);
    rows.push(row), times.push(1000 * seconds);
  });
  const time = Float64Array.from(times), first = time[0], last = time.at(-1);
  // The start and the end of each row, for a value that holds through its step.
  const stairs = Float64Array.from({length: 2 * time.length}, (_, at) => time[at >> 1] + step * (at & 1));
  async function column(packed) {
    const values = await unpack(packed);
    return Float64Array.from(rows, (row) => values[row] ?? NaN);
  }
  function rowAt(moment) {
    let low = 0, high = time.length - 1;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      time[middle] <= moment ? low = middle : high = middle - 1;
    }
    return low;
  }

  const firstDay = Math.floor(first / DAY), dayOf = (moment) => Math.floor(moment / DAY) - firstDay;
  const noons = Float64Array.from({length: dayOf(last) + 1}, (_, day) => (firstDay + day + 0.5) * DAY);
  function dailyMeans(values) {
    const sums = noons.map(() => 0), counts = noons.map(() => 0);
    values.forEach((value, row) => {
      if (Number.isFinite(value)) sums[dayOf(time[row])] += value, counts[dayOf(time[row])]++;
    });
    return sums.map((sum, day) => sum / counts[day]);
  }

  const gaps = data.gaps.map(({start, end, cause}) => ({start: Date.parse(start + "Z"), end: Date.parse(end + "Z"), cause}));
  const busy = {left: [], right: []};
  if (data.occupancy !== null) {
    const people = await column(data.trends[indexOf(data.occupancy)].values);
    const known = people.filter(Number.isFinite).sort();
    const least = known[0] + 0.2 * (known.at(-1) - known[0]);
    people.forEach((value, row) => {
      if (value > least && !(people[row - 1] > least)) busy.left.push(time[row]);
      if (value > least && !(people[row + 1] > least)) busy.right.push(time[row] + step);
    });
  }

  const range = {start: first, end: last};
  const byDay = () => range.end - range.start > LONGEST_IN_FULL;
  const run = () => data.runs[find("run")?.selectedIndex];
  const source = (columns) => new Bokeh.ColumnDataSource({data: columns});
  const field = (name) => ({field: name});

  class Panel {
    constructor(index) {
      const groups = new Map();
      data.trends.forEach(({name, role, unit}, value) => {
        if (role === "band") return;
        if (!groups.has(role)) groups.set(role, element("optgroup", {label: role + "s"}));
        groups.get(role).append(element("option", {value}, unit ? `${name}, ${unit}` : name));
      });
      this.select = element("select", {ariaLabel: "Signal", onchange: () => this.fill()}, ...groups.values());
      this.select.value = index;
      this.legend = element("p", {className: "legend"}, this.select);
      this.cursor = element("span", {className: "cursor", hidden: true});
      this.frame = element("div", {className: "frame"}, this.cursor);
      find("panels").append(element("figure", {className: "panel"}, this.legend, this.frame));
      this.lines = [], this.band = [];

      this.figure = newFigure({x_axis_type: "datetime", x_range: new Bokeh.Range1d(range), y_range: new Bokeh.Range1d(), min_border_left: 60});
      this.figure.xaxes[0].ticker.desired_num_ticks = this.frame.clientWidth < 500 ? 4 : 8;
      this.figure.extra_y_ranges = {share: new Bokeh.Range1d({start: 0, end: 1})};
      const strip = {left: field("left"), right: field("right"), bottom: 0, line_color: null, y_range_name: "share"};
      this.busy = this.figure.quad({...strip, top: 0.04, source: source(busy), fill_color: "#e0b341"});
      const spans = {left: gaps.map((gap) => gap.start), right: gaps.map((gap) => gap.end)};
      const hatch = {fill_color: "#fbecea", hatch_pattern: "/", hatch_color: "#e2b4b0", hatch_alpha: 0.5, hatch_scale: 10};
      this.figure.quad({...strip, top: 1, source: source(spans), ...hatch});
      this.backdrop = [...this.figure.renderers];
    }

    async mount() {
      this.view = await mount(this.figure, this.frame, (left, _, view) => point(view.frame.x_scale.invert(left)));
      this.dragToZoom();
    }

    // With a mouse only, since a finger that drags must scroll the page.
    dragToZoom() {
      let from = null;
      const at = (event) => event.clientX - this.frame.getBoundingClientRect().left;
      const box = element("span", {className: "chosen", hidden: true});
      this.frame.append(box);
      this.frame.addEventListener("pointerdown", (event) => from = event.pointerType === "mouse" ? at(event) : null, true);
      addEventListener("pointermove", (event) => {
        if (from === null) return;
        box.hidden = false;
        box.style = `left:${Math.min(from, at(event))}px;width:${Math.abs(from - at(event))}px`;
      }, true);
      addEventListener("pointerup", (event) => {
        if (from !== null && Math.abs(from - at(event)) > 5) {
          const [a, b] = [from, at(event)].map((left) => this.view.frame.x_scale.invert(left));
          show(Math.min(a, b), Math.abs(a - b));
        }
        from = null, box.hidden = true;
      }, true);
    }

    async fill() {
      const index = +this.select.value, trend = data.trends[index], chosen = run();
      const own = chosen?.values[index], held = trend.role !== "state" && trend.role !== "disturbance";
      const lines = trend.guides.map(indexOf).map((guide) => ({
        name: data.trends[guide].name, packed: chosen?.values[guide] ?? data.trends[guide].values, held: true,
        ...(data.trends[guide].role === "band" ? {color: "#b3322b", dash: "dashed"} : {color: "#2f855a", dash: "dotted"}),
      }));
      lines.push({name: own ? data.reference : trend.name, packed: trend.values, color: own ? GREY : "#3d4b5a", held});
      if (own) lines.push({name: chosen.name, packed: own, color: BLUE, held});
      if (chosen?.measured[index]) lines.push({name: "in the testbed", packed: chosen.measured[index], color: "#d1600f", held});
      const spread = chosen?.below[index] ? [chosen.below[index], chosen.above[index]] : [];
      const asked = this.asked = Symbol();
      const columns = await Promise.all([...lines.map((line) => line.packed), ...spread].map(column));
      if (asked !== this.asked) return;

      lines.forEach((line, i) => Object.assign(line, {steps: columns[i], readout: element("b")}));
      const middle = lines.find((line) => line.packed === own)?.steps;
      this.band = spread.map((_, side) => middle.map((y, row) => y + (2 * side - 1) * columns[lines.length + side][row]));
      this.lines = lines, this.byDay = null;
      this.legend.replaceChildren(this.select, ...lines.toReversed().map(({name, color, dash, readout}) =>
        element("span", {}, element("i", {className: `key ${dash ?? ""}`, style: `color:${color}`}), name, readout)));
      this.rescale();
    }

    draw() {
      const daily = this.byDay = byDay(), x = daily ? noons : time;
      const shown = (values) => daily ? dailyMeans(values) : values;
      this.figure.renderers = [...this.backdrop];
      this.busy.visible = !daily;
      if (this.band.length) {
        const band = source(outlines(x, ...this.band.map(shown)));
        this.figure.patches({xs: field("xs"), ys: field("ys"), source: band, color: BLUE, alpha: 0.18, line_color: null});
      }
      for (const line of this.lines) {
        const y = line.values = shown(line.steps);
        const points = line.held && !daily ? {x: stairs, y: stairs.map((_, at) => y[at >> 1])} : {x, y};
        const look = {color: line.color, line_dash: line.dash ?? "solid", line_width: 1.2};
        this.figure.line({x: field("x"), y: field("y"), source: source(points), ...look});
      }
    }

    rescale() {
      if (this.byDay !== byDay()) this.draw();
      const at = this.byDay ? dayOf : rowAt;
      let low = Infinity, high = -Infinity;
      for (const {values} of this.lines) {
        for (const y of values.subarray(at(range.start), at(range.end) + 2)) {
          if (y < low) low = y;
          if (y > high) high = y;
        }
      }
      if (low > high) low = high = 0;
      if (low === high) high += 1;
      const margin = (high - low) * 0.08;
      this.figure.x_range.setv(range);
      this.figure.y_range.setv({start: low - margin, end: high + margin / 2});
    }
  }

  function point(moment) {
    moment = Math.min(Math.max(moment, range.start), range.end);
    const row = rowAt(moment + step / 2), gap = gaps.find(({start, end}) => start + step / 2 < moment && moment < end - step / 2);
    const cause = gap ? ", in a gap" + (gap.cause && ` (${gap.cause})`) : "";
    find("moment").textContent = (byDay() ? `Means for ${when(moment, false)}` : `Values at ${when(rows[row] < 0 ? moment : time[row])}`) + cause;
    for (const {lines, cursor, view} of panels) {
      for (const {readout, values} of lines) readout.textContent = number(values[byDay() ? dayOf(moment) : row]);
      if (view) Object.assign(cursor, {hidden: false, style: `left:${view.frame.x_scale.compute(moment)}px`});
    }
  }

  function show(start, length) {
    length = Math.min(Math.max(length, HOUR), last - first);
    start = Math.min(Math.max(start, first), last - length);
    Object.assign(range, {start, end: start + length});
    find("window").textContent = `${when(start)} to ${when(start + length)}${byDay() ? ", as daily means. Zoom in for each step" : ""}.`;
    find("day").value = new Date(start + Math.min(length, DAY) / 2).toISOString().slice(0, 10);
    find("moment").textContent = "";
    for (const panel of panels) {
      panel.rescale(), panel.cursor.hidden = true;
      for (const {readout} of panel.lines) readout.textContent = "";
    }
  }

  async function chooseRun() {
    const days = [...Object.entries(data.days), ...run()?.days ?? []];
    find("days").replaceChildren(...days.map(([label, date]) => element("button", {onclick: () => show(Date.parse(date), DAY)}, label)));
    await Promise.all(panels.map((panel) => panel.fill()));
  }

  const firstOf = (role) => data.trends.findIndex((trend) => trend.role === role);
  const usual = [...["state", "action", "meter"].map(firstOf), indexOf(data.outdoor)].filter((index) => index >= 0);
  const panels = (usual.length ? usual : [0]).map((index) => new Panel(index));
  Object.assign(find("day"), {
    min: new Date(first).toISOString().slice(0, 10), max: new Date(last).toISOString().slice(0, 10),
    onchange: ({target}) => target.value && target.validity.valid && show(Date.parse(target.value), DAY),
  });
  find("run")?.addEventListener("change", chooseRun);
  document.addEventListener("click", ({target: {dataset}}) => {
    const length = range.end - range.start;
    if (dataset.run !== undefined) {
      find("run").selectedIndex = data.runs.findIndex((each) => each.name === dataset.run);
      chooseRun();
    }
    if (dataset.day) show(Date.parse(dataset.day), DAY);
    if (dataset.time) show(Date.parse(dataset.time.replace(" ", "T") + "Z") - DAY / 2, DAY);
    if (dataset.move) show(range.start + length * dataset.move, length);
    if (dataset.hours) {
      const wanted = HOUR * dataset.hours || last - first, round = Math.min(wanted, DAY);
      show(Math.round((range.start + (length - wanted) / 2) / round) * round, wanted);
    }
  });
  await chooseRun();
  for (const panel of panels) await panel.mount();
  show(first, last - first);
  section.dataset.state = "drawn";
}

document.querySelectorAll("section#timeline").forEach(drawTimeline);
