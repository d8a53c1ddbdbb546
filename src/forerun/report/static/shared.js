// What both kinds of chart need. Users' text goes only into text nodes, never to the library's
// labels or tooltips, which read HTML and TeX.
"use strict";
Bokeh.logger.set_level("error");
const MINUTE = 6e4, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const SOFT = "#5b6673", GREY = "#8f9aa6", BLUE = "#0b6e99";
const drawn = [];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function number(value) {
  if (!Number.isFinite(value)) return "–";
  const digits = Math.abs(value) >= 1000 ? {maximumFractionDigits: 0} : {maximumSignificantDigits: 4};
  return value.toLocaleString("en", digits);
}

// The log's local clock is kept as if it were UTC, so the reader's own zone changes nothing.
function when(time, withHour = true) {
  const date = {timeZone: "UTC", weekday: "short", day: "numeric", month: "short", year: "numeric"};
  const hour = withHour ? " " + new Date(time).toISOString().slice(11, 16) : "";
  return new Date(time).toLocaleDateString("en-GB", date).replace(",", "") + hour;
}

function newFigure(options) {
  const figure = Bokeh.Plotting.figure({
    sizing_mode: "stretch_both", tools: [], toolbar_location: null, outline_line_color: null,
    min_border_left: 52, min_border_right: 22, min_border_top: 6, context_menu: null, ...options,
  });
  for (const axis of [...figure.xaxes, ...figure.yaxes]) {
    axis.setv({
      axis_line_color: "#b9c2cc", major_tick_line_color: "#b9c2cc", minor_tick_line_color: null,
      major_tick_in: 0, major_label_text_color: SOFT, major_label_text_font_size: "11px",
    });
  }
  figure.xgrid.grid_line_color = null;
  figure.ygrid.grid_line_color = "#e9edf1";
  figure.yaxes[0].ticker.desired_num_ticks = 4;
  if (options.x_axis_type === "datetime") {
    figure.xaxes[0].formatter = new Bokeh.DatetimeTickFormatter({
      seconds: "%H:%M", minsec: "%H:%M", minutes: "%H:%M", hourmin: "%H:%M", hours: "%H:%M",
      days: "%e %b", months: "%b %Y", context: null, boundary_scaling: true,
    });
  }
  return figure;
}

// `point` is told where the pointer or a finger is, in pixels from the frame's corner.
async function mount(figure, frame, point) {
  const holder = element("div", {style: "position:absolute;inset:0"});
  const paper = element("canvas");
  frame.append(holder, paper);
  const view = await Bokeh.Plotting.show(figure, holder);
  for (const type of ["pointermove", "pointerdown"]) {
    frame.addEventListener(type, (event) => {
      const box = frame.getBoundingClientRect();
      point(event.clientX - box.left, event.clientY - box.top, view);
    }, true);
  }
  drawn.push({view, paper});
  return view;
}

// The stretches in which both edges are known, as outlines.
function outlines(x, low, high) {
  const xs = [], ys = [];
  for (let start = 0, row = 0; row <= x.length; row++) {
    if (Number.isFinite(low[row] + high[row])) continue;
    if (row > start) {
      const part = (values) => Array.from(values.slice(start, row));
      xs.push([...part(x), ...part(x).reverse()]);
      ys.push([...part(high), ...part(low).reverse()]);
    }
    start = row + 1;
  }
  return {xs, ys};
}

// A live chart cannot be laid out again in time for the printer, so paper gets a copy that scales.
addEventListener("beforeprint", () => {
  for (const {view, paper} of drawn) {
    const image = view.export("png").canvas;
    if (!image.width) continue;
    Object.assign(paper, {width: image.width, height: image.height});
    paper.style.maxWidth = `${view.bbox.width}px`;  // a phone's is not blown up
    paper.getContext("2d").drawImage(image, 0, 0);
  }
});
