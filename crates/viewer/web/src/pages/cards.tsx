// The parts of the overview, which the stand-alone report shares.

import type { ComponentChildren } from "preact";
import type { Finding, Link, Table } from "../api/types";
import { Bar } from "../grid/cells";
import { formatBytes, formatCount, formatDuration, plural } from "../model/format";
import { rowsOf } from "../model/table";
import type { Summary } from "../state/store";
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

/** Not every loss can be counted, as when a file is cut short. */
export const hasLoss = ({ lost_events, diagnostics }: Summary) =>
  lost_events > 0 || diagnostics.some(({ severity }) => severity === "loss");

export function Facts({ summary, title }: { summary: Summary; title: string }) {
  const { machine, origin_unix_ms, lost_events } = summary;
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
      origin_unix_ms &&
      new Date(origin_unix_ms).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" }),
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

/** Without `onFollow`, each finding shows the command that gives its evidence. */
export function Findings({ findings, onFollow }: { findings: Finding[]; onFollow?: (link: Link) => void }) {
  if (findings.length === 0) return <p class="muted">Nothing stands out.</p>;
  return (
    <ul class="findings">
      {findings.map(({ severity, title, evidence, command, link }, index) => (
        <li key={index} class={severity}>
          <Icon name={severity === "problem" ? "warning" : "info"} />
          <div>
            <h3>
              {onFollow && link.page !== "overview" ? (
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

export interface ProcessCost {
  name: string;
  pid: number | null;
  cpu: number | null;
  command: string;
}

export function processCosts(table: Table): ProcessCost[] {
  return rowsOf(table)
    .map((row) => ({
      name: row.text("name") || "(unknown)",
      pid: row.number("pid"),
      cpu: row.number("cpu_ns"),
      command: row.text("command_line"),
    }))
    .filter(({ pid }) => pid !== 0);
}

export function TopProcesses({ table, onPick }: { table: Table; onPick?: (pid: number) => void }) {
  const all = processCosts(table).slice(0, 10);
  const processes = all.some(({ cpu }) => cpu) ? all.filter(({ cpu }) => cpu) : all;
  if (processes.length === 0) return <p class="muted">This trace names no processes.</p>;
  const most = Math.max(1, ...processes.map(({ cpu }) => cpu ?? 0));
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
        {processes.map(({ name, pid, cpu, command }, index) => (
          <tr key={index}>
            <td class="clipped name" data-hint={command}>
              {onPick && pid !== null ? (
                <Button kind="link" onClick={() => onPick(pid)}>
                  {name}
                </Button>
              ) : (
                name
              )}
            </td>
            <td class="numeric muted">{pid}</td>
            <td class="numeric">
              {cpu === null ? "–" : <Bar share={cpu / most}>{formatDuration(cpu)}</Bar>}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Diagnostics({ summary }: { summary: Summary }) {
  const order = ["loss", "warning", "info"];
  const all = summary.diagnostics.toSorted((a, b) => order.indexOf(a.severity) - order.indexOf(b.severity));
  return (
    all.length > 0 && (
      <Card title="Loss and caveats">
        <ul class="findings">
          {all.map(({ name, severity, count, message, remedy }) => (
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
              <span class="muted">{formatCount(count)} ×</span>
            </li>
          ))}
        </ul>
      </Card>
    )
  );
}
