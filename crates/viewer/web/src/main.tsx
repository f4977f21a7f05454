// Starts the viewer, or the stand-alone report if the page holds one.

import { render } from "preact";
import "uplot/dist/uPlot.min.css";
import { ask, toFailure } from "./api/client";
import type { Report } from "./api/types";
import { ReportPage } from "./pages/ReportPage";
import { App } from "./shell/App";
import { onKeyDown } from "./shell/keys";
import { open } from "./state/store";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/graphs.css";
import "./styles/grid.css";
import "./styles/pages.css";
import { Pending } from "./ui/messages";

async function start(root: Element): Promise<void> {
  const embedded = document.getElementById("report")?.textContent;
  if (embedded) {
    const report = JSON.parse(embedded) as Report;
    document.title = `${report.title} – Tracewell`;
    render(<ReportPage report={report} />, root);
    return;
  }
  render(<Pending />, root);
  const first = await ask("summary", {});
  open(first.titles.length > 1 ? [first, await ask("summary", { trace: 1 })] : [first]);
  document.title = `${first.titles.join(", ")} – Tracewell`;
  addEventListener("keydown", onKeyDown);
  render(<App />, root);
}

const root = document.getElementById("app") ?? document.body;
start(root).catch((error: unknown) => render(<Pending error={toFailure(error)} />, root));
