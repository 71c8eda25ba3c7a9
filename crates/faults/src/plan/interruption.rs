//! Plans for a branch that pauses one chosen node.

use rand::Rng;

use super::draw::Draw;
use super::effects::CATCH_UP_NS;
use super::future::Future;
use super::random::{pick, stream};
use crate::{Effect, Fault, FaultKind, Parameter, SECOND, SinceReady, Span, Trigger, TriggerEvent};

/// Enough to get past a few exchanges of messages.
const SKIP_MAX: u32 = 24;
/// The longest time before the pause.
const LEAD_NS: u64 = SECOND;

impl Future<'_> {
    /// Pauses `node` at once, for as close to `length_ns` as the project allows. `None` if it allows
    /// no pause of that node.
    pub fn pause(&mut self, node: &str, length_ns: u64) -> Option<Fault> {
        self.pause_after(node, 0, length_ns, None)
    }

    /// Pauses `node` in the midst of its exchanges, so that answers to it are on their way. Half of
    /// the time its links are slow just before, which leaves more of them.
    pub fn interruption(&mut self, node: &str, length_ns: u64) -> Vec<Fault> {
        let delay = self.random.random::<bool>().then(|| self.delay(node)).flatten();
        let lead_ns = delay.as_ref().map_or(LEAD_NS / 4, |it| it.length_ns());
        let lead_ns = self.random.random_range(lead_ns / 2..=lead_ns);
        let event = pick(&mut self.random, &[TriggerEvent::AfterSend, TriggerEvent::AfterReceive]);
        let trigger =
            Trigger { skip: self.random.random_range(0..=SKIP_MAX), ..Trigger::new(node, event) };
        let pause = self.pause_after(node, lead_ns, length_ns, Some(trigger));
        pause.map_or(Vec::new(), |pause| delay.into_iter().chain([pause]).collect())
    }

    fn pause_after(
        &mut self,
        node: &str,
        lead_ns: u64,
        mut length_ns: u64,
        trigger: Option<Trigger>,
    ) -> Option<Fault> {
        let aims = self.planner.aims();
        let aim = aims.iter().find(|aim| aim.kind == FaultKind::Pause)?;
        aim.pool.iter().find(|target| target.name == node)?;
        let mut draw = Draw { aim, random: stream(self.random.random(), "pause") };
        let catch_up_ns = draw.number(Parameter::CatchUpNs, CATCH_UP_NS.0, CATCH_UP_NS.1);
        let effect = Effect::Pause { nodes: vec![node.into()], catch_up_ns };
        let start_ns = self.from_ns + lead_ns;
        let mut fault = Fault::new(effect, start_ns, start_ns);
        fault.trigger = match &aim.settings.triggers[..] {
            [] => trigger,
            events => pick(&mut self.random, events).map(|event| Trigger::new(node, event)),
        };
        if let Some(Span { min, max }) = aim.settings.span(Parameter::LengthNs) {
            length_ns = length_ns.max(min.unsigned_abs()).min(max.unsigned_abs());
        }
        length_ns = length_ns.min(self.window_ns.saturating_sub(lead_ns + fault.slack_ns()));
        (length_ns > 0).then(|| Fault { end_ns: start_ns + length_ns, ..fault })
    }

    fn delay(&mut self, node: &str) -> Option<Fault> {
        let aims = self.planner.aims();
        let aim = aims.iter().find(|aim| aim.kind == FaultKind::Delay)?;
        let mut draw = Draw { aim, random: stream(self.random.random(), "delay") };
        let window_ns = Some(self.window_ns.min(LEAD_NS)).filter(|&ns| ns > 0)?;
        let mut fault = draw.planned_on(node, window_ns);
        if aim.settings.span(Parameter::LengthNs).is_none() {
            (fault.start_ns, fault.end_ns) = (SinceReady::ZERO, SinceReady(window_ns));
        }
        Some(fault.moved_to(self.from_ns))
    }
}
