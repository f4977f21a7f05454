//! Invents the processes of a large C++ build: stages of parallel compiles, with serial steps between them.

use fastrand::Rng;

pub const CPUS: usize = 16;
const SECOND_NS: f64 = 1e9;
const TOP: &str = "/var/lib/ci/workspace/nightly";
const WORDS: &str = "account adapter archive audio backend batch binding bitmap broker buffer cache channel \
    checksum client codec column command config context cursor decoder device dispatch document driver encoder \
    engine event factory filter font format frame gateway geometry graph handler heap image index input journal \
    kernel layout ledger loader lock manager matrix media mesh message metrics model network node output packet \
    page parser planner policy pool printer profile protocol proxy query queue reader registry render replica \
    request router scanner scene schema search server session shader signal socket storage stream surface table \
    task texture thread timer token transport tree update vector view widget window worker writer";
const OPTIONS: &str = "-O2 -g -std=c++20 -fPIC -fvisibility=hidden -fno-omit-frame-pointer -ffunction-sections \
    -fdata-sections -fstack-protector-strong -pthread -Wall -Wextra -Wshadow -Wnon-virtual-dtor -Werror";

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    /// A step whose command line is fixed, with the name of its program.
    Named(&'static str, &'static str),
    Make,
    Shell,
    Driver,
    Compiler,
    Assembler,
    LinkDriver,
    Collect,
    Linker,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub tool: Tool,
    pub parent: Option<usize>,
    pub start_ns: i64,
    pub end_ns: i64,
    /// The share of a CPU that it uses.
    pub busy: f64,
    /// Seeds of its folder and flags, and of its file names.
    component: u64,
    file: u64,
}

fn words(random: &mut Rng, count: usize, between: &str) -> String {
    static ALL: std::sync::LazyLock<Vec<&str>> = std::sync::LazyLock::new(|| WORDS.split(' ').collect());
    Vec::from_iter((0..count).map(|_| ALL[random.usize(..ALL.len())])).join(between)
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self.tool {
            Tool::Named(name, _) => name,
            Tool::Make => "make",
            Tool::Shell => "sh",
            Tool::Driver | Tool::LinkDriver => "g++",
            Tool::Compiler => "cc1plus",
            Tool::Assembler => "as",
            Tool::Collect => "collect2",
            Tool::Linker => "ld",
        }
    }

    pub fn folder(&self) -> String {
        match self.tool {
            Tool::Named(..) => TOP.into(),
            _ => format!("{TOP}/build/{}", words(&mut Rng::with_seed(self.component), 2, "/")),
        }
    }

    pub fn command_line(&self) -> String {
        let component = &mut Rng::with_seed(self.component);
        let file = &mut Rng::with_seed(self.file);
        let path = words(component, 2, "/");
        let includes =
            String::from_iter((0..13).map(|_| format!(" -I{TOP}/src/{}/include", words(component, 2, "/"))));
        let defines = String::from_iter(
            (0..4).map(|_| format!(" -DWITH_{}=1", words(component, 2, "_").to_uppercase())),
        );
        let unit = words(file, 3, "_");
        let scratch = String::from_iter((0..6).map(|_| file.alphanumeric()));
        let source = format!("{TOP}/src/{path}/{unit}.cpp");
        let compile = format!("g++{defines}{includes} {OPTIONS} -MD -MF {unit}.d -o {unit}.o -c {source}");
        let mut link = |program: &str| {
            let objects = String::from_iter((0..45).map(|_| format!(" {}.o", words(file, 3, "_"))));
            format!("{program} -shared -o {TOP}/build/lib/lib{}.so{objects}", path.replace('/', "_"))
        };
        match self.tool {
            Tool::Named(_, line) => line.into(),
            Tool::Make => format!("make -f {path}/build.make {path}/all"),
            Tool::Shell => format!("/bin/sh -c '{compile}'"),
            Tool::Driver => compile,
            Tool::Compiler => format!(
                "/usr/lib/gcc/x86_64-linux-gnu/12/cc1plus -quiet{includes} -MD {unit}.d -D_GNU_SOURCE{defines} \
                 {source} -dumpbase {unit}.cpp {OPTIONS} -o /tmp/cc{scratch}.s"
            ),
            Tool::Assembler => format!("as{includes} --gdwarf-5 --64 -o {unit}.o /tmp/cc{scratch}.s"),
            Tool::LinkDriver => link("g++"),
            Tool::Collect => link("/usr/lib/gcc/x86_64-linux-gnu/12/collect2 --build-id --eh-frame-hdr"),
            Tool::Linker => link("/usr/bin/ld --build-id --eh-frame-hdr"),
        }
    }
}

struct Planner {
    random: Rng,
    steps: Vec<Step>,
}

impl Planner {
    /// Starts a child, which has its parent's seeds.
    fn start(&mut self, parent: usize, tool: Tool, start_ns: i64) -> usize {
        self.steps.push(Step { tool, parent: Some(parent), start_ns, busy: 0.0, ..self.steps[parent] });
        self.steps.len() - 1
    }

    /// The little that passes between a step and the next.
    fn after(&mut self, time_ns: i64) -> i64 {
        time_ns + self.random.i64(400_000..3_000_000)
    }

    fn end(&mut self, step: usize, last_ns: i64) -> i64 {
        self.steps[step].end_ns = self.after(last_ns);
        self.after(self.steps[step].end_ns)
    }

    /// Runs a child that does the work itself, and returns when the next can start.
    fn work(&mut self, parent: usize, tool: Tool, start_ns: i64, seconds: f64, busy: f64) -> i64 {
        let step = self.start(parent, tool, start_ns);
        self.steps[step].busy = busy;
        self.end(step, start_ns + (seconds * SECOND_NS) as i64)
    }

    /// Runs `outer`, which runs `inner`, which waits for `work`.
    fn wrapped(
        &mut self,
        make: usize,
        [outer, inner]: [Tool; 2],
        start_ns: i64,
        work: &[(Tool, f64)],
    ) -> i64 {
        let outer = self.start(make, outer, start_ns);
        self.steps[outer].file = self.random.u64(..);
        let mut now_ns = self.after(start_ns);
        let inner = self.start(outer, inner, now_ns);
        now_ns = self.after(now_ns);
        for &(tool, seconds) in work {
            now_ns = self.work(inner, tool, now_ns, seconds, 0.97);
        }
        now_ns = self.end(inner, now_ns);
        self.end(outer, now_ns)
    }

    /// Builds libraries on all CPUs until the plan has `until` steps.
    fn stage(&mut self, make: usize, start_ns: i64, until: usize) -> i64 {
        let (mut free_ns, mut end_ns) = ([start_ns; CPUS], start_ns);
        while self.steps.len() < until {
            free_ns.sort_unstable();
            let part = self.start(make, Tool::Make, free_ns[0]);
            self.steps[part].component = self.random.u64(..);
            let mut compiled_ns = 0;
            for _ in 0..self.random.usize(10..140).min((until + 3 - self.steps.len()) / 4) {
                free_ns.sort_unstable();
                // Most files take a few seconds, and a few take a minute.
                let seconds = 0.4 + 3.1 * (2.2 * (self.random.f64() + self.random.f64() - 1.0)).exp();
                let seconds = if self.random.u32(..300) == 0 { seconds + 50.0 } else { seconds };
                let work = [(Tool::Compiler, seconds), (Tool::Assembler, seconds / 25.0)];
                let start_ns = self.after(free_ns[0]);
                free_ns[0] = self.wrapped(part, [Tool::Shell, Tool::Driver], start_ns, &work);
                compiled_ns = compiled_ns.max(free_ns[0]);
            }
            free_ns.sort_unstable();
            let slot = free_ns.iter().position(|&time_ns| time_ns >= compiled_ns).unwrap_or(0);
            let work = [(Tool::Linker, 2.0 + 12.0 * self.random.f64())];
            let start_ns = self.after(free_ns[slot]);
            free_ns[slot] = self.wrapped(part, [Tool::LinkDriver, Tool::Collect], start_ns, &work);
            end_ns = end_ns.max(self.end(part, free_ns[slot]));
        }
        end_ns
    }
}

/// At least `count` steps in the order of their starts, which last `duration_ns` together.
pub fn plan(count: usize, duration_ns: i64) -> Vec<Step> {
    const SERIAL: [(&str, &str, f64); 5] = [
        ("python3", "python3 tools/generate_bindings.py --all", 540.0),
        ("protoc", "protoc --cpp_out=build/generated @schemas.txt", 150.0),
        ("lto1", "lto1 -fwpa -flto-partition=one @build/server.objects", 1260.0),
        ("dwz", "dwz -m build/common.debug @build/binaries.txt", 330.0),
        ("xz", "xz -9 build/nightly.tar", 720.0),
    ];
    let tool = Tool::Named("sh", "sh ./nightly.sh");
    let root = Step { tool, parent: None, start_ns: 0, end_ns: 0, busy: 0.0, component: 0, file: 0 };
    let mut plan = Planner { random: Rng::with_seed(1), steps: vec![root] };
    let share = count as f64 / 300_000.0;
    let mut now_ns = plan.work(0, Tool::Named("git", "git fetch origin main"), 2_000_000, 95.0 * share, 0.15);
    now_ns = plan.work(0, Tool::Named("cmake", "cmake -S src -B build"), now_ns, 210.0 * share, 0.9);
    let make = plan.start(0, Tool::Named("make", "make -C build -j16 package"), now_ns);
    for (stage, (name, line, seconds)) in (1..).zip(SERIAL) {
        now_ns = plan.after(now_ns);
        now_ns = plan.stage(make, now_ns, count * stage / SERIAL.len());
        now_ns = plan.work(make, Tool::Named(name, line), now_ns, seconds * share, 0.99);
    }
    now_ns = plan.end(make, now_ns);
    let scale = duration_ns as f64 / plan.end(0, now_ns) as f64;

    let mut order = Vec::from_iter(0..plan.steps.len());
    order.sort_by_key(|&step| plan.steps[step].start_ns);
    let mut place = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, &step)| place[step] = position);
    let scaled = |time_ns: i64| (time_ns as f64 * scale) as i64;
    let steps = order.into_iter().map(|step| plan.steps[step]).map(|step| Step {
        parent: step.parent.map(|parent| place[parent]),
        start_ns: scaled(step.start_ns),
        end_ns: scaled(step.end_ns),
        ..step
    });
    steps.collect()
}
