//! What the settings have the daemon run beside syncing.

use super::Context;
use crate::monitor::Lookout;
use crate::wake::Attendant;

pub(super) fn all(context: &Context) -> anyhow::Result<Vec<Box<dyn Attendant>>> {
    let mut attendants: Vec<Box<dyn Attendant>> = Vec::new();

    let monitor = &context.settings.monitor;
    if monitor.in_daemon() {
        attendants.push(Box::new(Lookout::new(context.settings.waste.0.clone(), monitor.limits())));
    }
    if let Some(config) = super::push::configured(context)? {
        attendants.push(Box::new(crate::push::Pushing(config)));
    }
    attendants.extend(super::feed::hooks(context));

    Ok(attendants)
}
