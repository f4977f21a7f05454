// A function's source, with the cost of each line.

import { useMemo } from "preact/hooks";
import type { StackInfo } from "../api/parts";
import type { AnnotatedLine, SourceFile } from "../api/types";
import { useQuery } from "../api/useQuery";
import { Bar } from "../grid/cells";
import { type Column, Grid } from "../grid/Grid";
import { formatNumber } from "../model/format";
import { Button } from "../ui/controls";
import { openDialog } from "../ui/Dialog";
import { Caveat, Pending, Placeholder, Standing } from "../ui/messages";
import type { TabProps } from "./query";
import { useOutcome } from "./useOutcome";

function Listing({ file, info }: { file: SourceFile; info: StackInfo }) {
  const { lines } = file;
  const most = lines.reduce((peak, { inc }) => Math.max(peak, Math.abs(inc ?? 0)), 0);
  const jump = useMemo(
    () => ({ index: lines.findIndex(({ inc }) => Math.abs(inc ?? 0) === most) }),
    [lines, most],
  );
  const cost = (id: "inc" | "exc", title: string, hint: string): Column<AnnotatedLine> => {
    const text = (line: AnnotatedLine) => (line[id] ? formatNumber(line[id], info.unit) : "");
    return {
      id,
      title,
      hint,
      width: 110,
      isNumeric: true,
      text,
      render: (line) => !!line[id] && <Bar share={line[id] / most}>{text(line)}</Bar>,
    };
  };
  const columns: Column<AnnotatedLine>[] = [
    cost("inc", "Inc", "The cost of the line and what it calls."),
    cost("exc", "Exc", "The cost of the line itself."),
    {
      id: "line",
      title: "Line",
      hint: "The line's number.",
      width: 64,
      isNumeric: true,
      text: ({ line }) => String(line),
      render: ({ line }) => <span class="muted">{line}</span>,
    },
    {
      id: "text",
      title: file.file,
      hint: file.origin ?? file.file,
      width: 400,
      grows: true,
      text: ({ text }) => text ?? "",
      render: ({ text }) => <code class="source-line">{text}</code>,
    },
  ];
  return (
    <>
      {file.matches === false && (
        <Caveat>This file is not the one that was compiled, so its lines may have moved.</Caveat>
      )}
      {file.origin === null && (
        <Caveat>
          The file was not found. Give its folder with <code>--source-path</code>.{" "}
          {file.tried.length > 0 && `Tried: ${file.tried.join("; ")}`}
        </Caveat>
      )}
      <Grid label="Source" columns={columns} count={lines.length} row={(index) => lines[index]} jump={jump} />
    </>
  );
}

export function Source({ query, settings: { focus }, onOutcome }: TabProps) {
  const result = useQuery("source", focus ? { ...query, focus } : null);
  const { data, error } = result;
  useOutcome(result, onOutcome);
  if (!focus) return <Placeholder>Select a function in another view, then come back here.</Placeholder>;
  if (!data || (error && data.files.length === 0)) return <Pending error={error} />;
  if (data.files.length === 0) {
    return (
      <Placeholder>
        <span>
          No source lines are known for {focus}. They come from its module's PDB or debug information.
        </span>
        <Button onClick={() => (openDialog.value = "symbols")}>Load symbols…</Button>
      </Placeholder>
    );
  }
  return (
    <div class="stacked source">
      {data.files.map((file) => (
        <Listing key={file.file} file={file} info={data} />
      ))}
      <Standing hasAnswer error={error} />
    </div>
  );
}
