import { useErrorBoundary } from "preact/hooks";
import { Build } from "../pages/Build";
import { Chain } from "../pages/Chain";
import { Events } from "../pages/Events";
import { Heap } from "../pages/Heap";
import { Locks } from "../pages/Locks";
import { Overview } from "../pages/Overview";
import { Sql } from "../pages/Sql";
import { Timeline } from "../pages/Timeline";
import { TraceSet } from "../pages/TraceSet";
import { ViewList } from "../panels/ViewList";
import { StackWindow } from "../stacks/StackWindow";
import { INITIAL } from "../state/layout";
import { isSet, layout, summaries, update } from "../state/store";
import { Button } from "../ui/controls";
import { Menu } from "../ui/Menu";
import { Placeholder } from "../ui/messages";
import { Toast } from "../ui/Toast";
import { Tooltip } from "../ui/Tooltip";
import { Dialogs } from "./dialogs";
import { showsViewList } from "./keys";
import { TopBar } from "./TopBar";

function Page() {
  const { page } = layout.value;
  const showsSet = page === "overview" && isSet();
  const isComparing = page === "compare" && summaries.value.length > 1;
  return (
    <main>
      {(page === "overview" || page === "timeline") && !showsSet && showsViewList.value && <ViewList />}
      {page === "overview" && (showsSet ? <TraceSet /> : <Overview />)}
      {page === "timeline" && <Timeline />}
      {(page === "stacks" || page === "compare") && <StackWindow key={page} isComparing={isComparing} />}
      {page === "chain" && <Chain />}
      {page === "locks" && <Locks />}
      {page === "events" && <Events />}
      {page === "sql" && <Sql />}
      {page === "heap" && <Heap />}
      {page === "build" && <Build />}
    </main>
  );
}

export function App() {
  // A layout comes from a link or a file, so it may hold anything.
  const [error, retry] = useErrorBoundary() as [unknown, () => void];
  if (error) {
    const reset = () => {
      update(INITIAL);
      retry();
    };
    return (
      <Placeholder>
        <span role="alert">This layout cannot be shown. {error instanceof Error && error.message}</span>
        <Button onClick={reset}>Start from the overview</Button>
      </Placeholder>
    );
  }
  return (
    <>
      <TopBar />
      <Page />
      <Dialogs />
      <Menu />
      <Tooltip />
      <Toast />
    </>
  );
}
