//! `doctor --self-test`.

use super::Scene;
use super::unprivileged::AS_NOBODY;

fn self_test(scene: &Scene, launcher: &[&str]) -> String {
    scene.script(&format!("{} ./tracewell doctor --self-test --report report.zip", launcher.join(" "))).stdout
}

#[test]
#[ignore = "needs root"]
fn every_check_holds_as_root_and_the_zip_has_only_the_workload() {
    let scene = Scene::for_anyone();
    let lines = self_test(&scene, &[]);
    assert!(lines.lines().count() == 16 && lines.lines().all(|line| line.starts_with("ok ")), "{lines}");
    zip::ZipArchive::new(std::fs::File::open(scene.path("report.zip")).unwrap())
        .unwrap()
        .extract(scene.path("in"))
        .unwrap();
    assert!(std::fs::read_to_string(scene.path("in/results.txt")).unwrap().ends_with(&lines));
    assert_eq!(scene.0.rows(&["report", "processes", "in/killed.twl"]).len(), 1);
    assert_eq!(scene.0.run(&["doctor", "--self-test", "--report", "report.zip"]).code, Some(1));
}

#[test]
#[ignore = "needs root and setpriv"]
fn what_nobody_may_record_holds() {
    let lines = self_test(&Scene::for_anyone(), AS_NOBODY);
    assert_eq!(
        lines.lines().filter(|line| line.starts_with("ok ") && line.contains("CPU time")).count(),
        6,
        "{lines}"
    );
}
