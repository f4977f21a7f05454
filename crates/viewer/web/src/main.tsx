// Starts the viewer, or the stand-alone report if the page holds one.

import { render } from "preact";
import "uplot/dist/uPlot.min.css";
import { toFailure } from "./api/client";
import type { Report } from "./api/types";
import { ReportPage } from "./pages/ReportPage";
import { App } from "./shell/App";
import { onKeyDown } from "./shell/keys";
import { followRecording } from "./state/live";
import { askSummaries, open, summary } from "./state/store";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/graphs.css";
import "./styles/grid.css";
import "./styles/pages.css";
import { Pending } from "./ui/messages";
import { notifyFailure } from "./ui/output";

async function start(root: Element): Promise<void> {
  const embedded = document.getElementById("report")?.textContent;
  if (embedded) {
    const report = JSON.parse(embedded) as Report;
    document.title = `${report.title} – Tracewell`;
    render(<ReportPage report={report} />, root);
    return;
  }
  render(<Pending />, root);
  open(await askSummaries());
  document.title = `${summary.value.titles.join(", ")} – Tracewell`;
  addEventListener("keydown", onKeyDown);
  render(<App />, root);
  if (summary.value.is_live) followRecording().catch(notifyFailure);
}

const root = document.getElementById("app") ?? document.body;
start(root).catch((error: unknown) => render(<Pending error={toFailure(error)} />, root));
