import { render } from "preact";
import "uplot/dist/uPlot.min.css";

render(<h1>Tracewell</h1>, document.body);
