//! A task's `stat`, `statm` and `status`, which say much the same in three forms.

use elsewhen_cpu::{ADDRESS_LIMIT, PAGE_BYTES};

use super::process_files::Subject;
use super::processors;
use crate::base::clock::TICK_NS;
use crate::base::credentials::Ids;
use crate::memory::space::{AddressSpace, Label, is_code};
use crate::process::thread::Thread;
use crate::signal::Action;

/// The pending and the blocked signals of the thread, and those that are ignored and caught.
fn signals(subject: &Subject) -> [u64; 4] {
    let of_thread = |get: fn(&Thread) -> u64| subject.thread.map_or(0, get);
    let actions = &subject.process.actions;
    [
        of_thread(|thread| thread.pending.set.0),
        of_thread(|thread| thread.blocked.0),
        actions.matching(Action::is_ignore).0,
        actions.matching(Action::has_handler).0,
    ]
}

/// The start and the end of the program's own code, which lies lowest.
fn text(space: &AddressSpace) -> [u64; 2] {
    let region = space.memory.regions(0..ADDRESS_LIMIT).find(|region| is_code(region));
    region.map_or([0; 2], |region| [region.start, region.end])
}

pub fn stat(subject: &Subject) -> Vec<u8> {
    let (process, footprint) = (subject.process, subject.footprint());
    let terminal = subject.node.terminal_of(process.session).and_then(|it| it.control.get());
    // By the numbers that proc(5) gives them.
    let mut fields = [0_i128; 53];
    for (number, value) in [
        (4, process.parent),
        (5, process.group),
        (6, process.session),
        (8, terminal.map_or(-1, |(_, group)| group)),
        (18, 20 + process.settings.nice),
        (19, process.settings.nice),
        (38, process.exit_signal),
        (41, process.settings.policy),
    ] {
        fields[number] = value.into();
    }
    let mut set = |first: usize, values: &[u64]| {
        fields[first..].iter_mut().zip(values).for_each(|(field, &value)| *field = value.into());
    };
    set(10, &[footprint.peak_bytes / PAGE_BYTES]);
    set(14, &[subject.processor_ns() / TICK_NS, 0, process.children_processor_ns / TICK_NS]);
    set(20, &[process.threads.len().max(1) as u64, 0, process.started_ns / TICK_NS]);
    set(25, &[process.limits.soft(libc::RLIMIT_RSS)]);
    set(31, &signals(subject).map(|set| set & 0x7fff_ffff));
    if let Some(space) = subject.space() {
        let ([start, end], AddressSpace { heap, arguments, environment, .. }) =
            (text(&space), &*space);
        set(23, &[space.mapped_bytes(), footprint.resident_bytes() / PAGE_BYTES]);
        set(26, &[start, end, space.layout.stack_top]);
        set(47, &[heap.start, arguments.start, arguments.end, environment.start, environment.end]);
    }
    let numbers: Vec<_> = fields[4..].iter().map(i128::to_string).collect();
    let rest = format!(") {} {}\n", &subject.state()[..1], numbers.join(" "));
    [format!("{} (", subject.id).as_bytes(), subject.name(), rest.as_bytes()].concat()
}

pub fn statm(subject: &Subject) -> Vec<u8> {
    let sizes = subject.space().map_or([0; 7], |space| {
        let (footprint, [start, end]) = (subject.footprint(), text(&space));
        let (resident, shared) = (footprint.resident_bytes(), footprint.code_bytes);
        [space.mapped_bytes(), resident, shared, end - start, 0, space.charged_bytes(), 0]
    });
    (sizes.map(|bytes| (bytes / PAGE_BYTES).to_string()).join(" ") + "\n").into()
}

pub fn status(subject: &Subject) -> Vec<u8> {
    let fields = [identity(subject), memory(subject), masks(subject), scheduling(subject)].concat();
    let lines: String = fields.iter().map(|(name, value)| format!("{name}:\t{value}\n")).collect();
    [b"Name:\t", subject.name(), b"\n", lines.as_bytes()].concat()
}

type Fields = Vec<(&'static str, String)>;

fn identity(subject: &Subject) -> Fields {
    let process = subject.process;
    let ids =
        |Ids { real, effective, saved }, file| format!("{real}\t{effective}\t{saved}\t{file}");
    vec![
        ("Umask", format!("{:04o}", process.fs.umask.get())),
        ("State", subject.state().into()),
        ("Tgid", process.pid.to_string()),
        ("Ngid", "0".into()),
        ("Pid", subject.id.to_string()),
        ("PPid", process.parent.to_string()),
        ("TracerPid", subject.node.tracees.get(&subject.id).map_or(0, |it| it.tracer).to_string()),
        ("Uid", ids(process.credentials.user, process.credentials.file_user())),
        ("Gid", ids(process.credentials.group, process.credentials.file_group())),
        ("FDSize", process.descriptors.capacity().to_string()),
        ("Groups", process.credentials.groups.iter().map(|gid| format!("{gid} ")).collect()),
        ("NStgid", process.pid.to_string()),
        ("NSpid", subject.id.to_string()),
        ("NSpgid", process.group.to_string()),
        ("NSsid", process.session.to_string()),
    ]
}

fn memory(subject: &Subject) -> Fields {
    let Some(space) = subject.space() else { return Vec::new() };
    let (footprint, mapped, [start, end]) =
        (subject.footprint(), space.mapped_bytes(), text(&space));
    let stacks = space.memory.regions(0..ADDRESS_LIMIT).filter(|it| it.label == Label::Stack);
    let stack = stacks.map(|region| region.end - region.start).sum();
    let sizes = [
        ("VmPeak", mapped.max(footprint.peak_bytes)),
        ("VmSize", mapped),
        ("VmLck", 0),
        ("VmPin", 0),
        ("VmHWM", footprint.peak_bytes),
        ("VmRSS", footprint.resident_bytes()),
        ("RssAnon", footprint.anonymous_bytes),
        ("RssFile", footprint.code_bytes),
        ("RssShmem", 0),
        ("VmData", space.charged_bytes().saturating_sub(stack)),
        ("VmStk", stack),
        ("VmExe", end - start),
        ("VmLib", space.code_bytes() - (end - start)),
        ("VmPTE", footprint.resident_bytes() / PAGE_BYTES * 8),
        ("VmSwap", 0),
        ("HugetlbPages", 0),
    ];
    sizes.map(|(name, bytes)| (name, format!("{:>8} kB", bytes >> 10))).into()
}

fn masks(subject: &Subject) -> Fields {
    let (process, [pending, blocked, ignored, caught]) = (subject.process, signals(subject));
    let held = process.credentials.capabilities;
    let masks = [
        ("SigPnd", pending),
        ("ShdPnd", process.pending.set.0),
        ("SigBlk", blocked),
        ("SigIgn", ignored),
        ("SigCgt", caught),
        ("CapInh", held.inheritable),
        ("CapPrm", held.permitted),
        ("CapEff", held.effective),
        ("CapBnd", held.bounding),
        ("CapAmb", held.ambient),
    ];
    let mut fields = vec![("Threads", process.threads.len().max(1).to_string())];
    fields.extend(masks.map(|(name, mask)| (name, format!("{mask:016x}"))));
    fields.push(("NoNewPrivs", u8::from(process.settings.no_new_privileges).to_string()));
    let seccomp = subject.thread.map(|thread| &thread.seccomp);
    fields.push(("Seccomp", seccomp.map_or(0, |it| it.mode()).to_string()));
    fields.push(("Seccomp_filters", seccomp.map_or(0, |it| it.filters().len()).to_string()));
    fields
}

fn scheduling(subject: &Subject) -> Fields {
    let (limits, switches) = (subject.node.spec.limits, subject.switches());
    let allowed = subject.thread.map_or(limits.processor_mask(), |thread| thread.affinity);
    vec![
        ("Cpus_allowed", processors::map(limits, allowed)),
        ("Cpus_allowed_list", processors::list(allowed)),
        ("Mems_allowed", "00000000,00000001".into()),
        ("Mems_allowed_list", "0".into()),
        ("voluntary_ctxt_switches", switches.voluntary.to_string()),
        ("nonvoluntary_ctxt_switches", switches.involuntary.to_string()),
    ]
}
