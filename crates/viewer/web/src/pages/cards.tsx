// The parts of the overview, which the stand-alone report shares.

import type { ComponentChildren } from "preact";
import type { Link, Problem, ProcessCost, Report, ReportedFinding, Table } from "../api/types";
import { Bar } from "../grid/cells";
import { formatBytes, formatCount, formatDuration, formatRange, formatTime, plural } from "../model/format";
import { rowsOf } from "../model/table";
import { Button } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Command, Prose } from "../ui/messages";
import { copy } from "../ui/output";

export function Card({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function NotesCard({ text }: { text: string | null }) {
  return text ? (
    <Card title="Notes">
      <p class="notes">{text}</p>
    </Card>
  ) : null;
}

/** Not every loss can be counted, as when a file is cut short. */
export const hasLoss = ({ lost_events, diagnostics }: Pick<Report, "lost_events" | "diagnostics">) =>
  lost_events > 0 || diagnostics.some(({ severity }) => severity === "loss");

/** `duration_ns` is how long the trace lasts, wherever it begins. */
type FactsProps = Pick<
  Report,
  | "title"
  | "machine"
  | "command"
  | "origin_unix_ns"
  | "duration_ns"
  | "records"
  | "lost_events"
  | "diagnostics"
>;

export function Facts(summary: FactsProps) {
  const { title, machine, origin_unix_ns, lost_events } = summary;
  const hardware = [
    machine.cpus && plural(machine.cpus, "CPU"),
    machine.memory_bytes && formatBytes(machine.memory_bytes),
    machine.arch,
  ];
  const facts = {
    Duration: summary.duration_ns > 0 && formatDuration(summary.duration_ns),
    Machine: machine.name,
    System: machine.os,
    Hardware: hardware.filter(Boolean).join(" · "),
    Recorded:
      origin_unix_ns &&
      new Date(origin_unix_ns / 1e6).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" }),
    Records: summary.records > 0 && formatCount(summary.records),
    "Lost events": lost_events > 0 ? formatCount(lost_events) : hasLoss(summary) ? "Unknown" : "None",
  };
  return (
    <header class="facts">
      <div class="heading">
        <h1 class="clipped">{title}</h1>
        <code class="muted clipped">{summary.command}</code>
      </div>
      <dl class="figures">
        {Object.entries(facts).map(
          ([name, value]) =>
            !!value && (
              <div key={name} class={name === "Lost events" && hasLoss(summary) ? "problem" : ""}>
                <dt>{name}</dt>
                <dd class="clipped">{value}</dd>
              </div>
            ),
        )}
      </dl>
    </header>
  );
}

interface FindingsProps {
  findings: (ReportedFinding & { link?: Link })[];
  onFollow?: (link: Link) => void;
}

/** Without `onFollow`, each finding shows the command that gives its evidence. */
export function Findings({ findings, onFollow }: FindingsProps) {
  if (findings.length === 0) return <p class="muted">Nothing stands out.</p>;
  return (
    <ul class="findings">
      {findings.map(({ severity, title, evidence, cost, next_step, command, link }, index) => (
        <li key={index} class={severity}>
          <Icon name={severity === "problem" ? "warning" : "info"} />
          <div>
            <h3>
              {onFollow && link && link.page !== "overview" ? (
                <Button kind="link" onClick={() => onFollow(link)}>
                  {title}
                </Button>
              ) : (
                title
              )}
            </h3>
            <p>
              <Prose text={evidence} />
            </p>
            <p>
              {cost && (
                <>
                  <b>Cost:</b> {cost}{" "}
                </>
              )}
              <b>Next:</b> <Prose text={next_step} />
            </p>
            {!onFollow && command && <Command text={command} />}
          </div>
          {onFollow && command && (
            <Button icon="copy" hint={`Copy the command: ${command}`} onClick={() => copy(command)} />
          )}
        </li>
      ))}
    </ul>
  );
}

export const processName = ({ name }: ProcessCost) => name || "(unknown)";

export function processCosts(table: Table): ProcessCost[] {
  return rowsOf(table)
    .map((row) => ({
      name: row.text("name"),
      pid: row.number("pid"),
      cpu_ns: row.number("cpu_ns"),
      command_line: row.text("command_line"),
    }))
    .filter(({ pid }) => pid !== 0);
}

export function TopProcesses({ costs, onPick }: { costs: ProcessCost[]; onPick?: (pid: number) => void }) {
  const all = costs.slice(0, 10);
  const processes = all.some(({ cpu_ns }) => cpu_ns) ? all.filter(({ cpu_ns }) => cpu_ns) : all;
  if (processes.length === 0) return <p class="muted">This trace names no processes.</p>;
  const most = Math.max(1, ...processes.map(({ cpu_ns }) => cpu_ns ?? 0));
  return (
    <table class="plain">
      <thead>
        <tr>
          <th>Process</th>
          <th class="numeric narrow">PID</th>
          <th class="numeric share">CPU time</th>
        </tr>
      </thead>
      <tbody>
        {processes.map((process, index) => {
          const { pid, cpu_ns, command_line } = process;
          return (
            <tr key={index}>
              <td class="clipped name" data-hint={command_line ?? undefined}>
                {onPick && pid !== null ? (
                  <Button kind="link" onClick={() => onPick(pid)}>
                    {processName(process)}
                  </Button>
                ) : (
                  processName(process)
                )}
              </td>
              <td class="numeric muted">{pid}</td>
              <td class="numeric">
                {cpu_ns === null ? "–" : <Bar share={cpu_ns / most}>{formatDuration(cpu_ns)}</Bar>}
              </td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

/** Its name, as `tracewell info` gives it, and when it happened. */
function problemHint({ name, start_ns, end_ns }: Problem): string {
  if (start_ns === null) return name;
  return `${name}, at ${end_ns !== null && end_ns > start_ns ? formatRange([start_ns, end_ns]) : formatTime(start_ns)}`;
}

export function Diagnostics({ diagnostics }: { diagnostics: Problem[] }) {
  const order = ["loss", "warning", "info"];
  const all = diagnostics.toSorted((a, b) => order.indexOf(a.severity) - order.indexOf(b.severity));
  return (
    all.length > 0 && (
      <Card title="Loss and caveats">
        <ul class="findings">
          {all.map((problem) => {
            const { name, severity, count, message, remedy } = problem;
            return (
              <li key={name} class={severity === "loss" ? "problem" : severity}>
                <Icon name={severity === "info" ? "info" : "warning"} />
                <div>
                  <Prose text={message} />
                  {remedy && (
                    <p>
                      <Prose text={remedy} />
                    </p>
                  )}
                </div>
                <span class="muted" data-hint={problemHint(problem)}>
                  {formatCount(count)} ×
                </span>
              </li>
            );
          })}
        </ul>
      </Card>
    )
  );
}
