//! What the settings have the daemon run beside syncing.

use super::Context;
use crate::analysis::monitor::MonitorTask;
use crate::daemon::BackgroundTask;

pub(super) fn all(context: &Context) -> anyhow::Result<Vec<Box<dyn BackgroundTask>>> {
    let mut tasks: Vec<Box<dyn BackgroundTask>> = Vec::new();

    let monitor = &context.settings.monitor;
    if monitor.in_daemon() {
        tasks.push(Box::new(MonitorTask::new(context.settings.waste.0.clone(), monitor.limits())));
    }
    if let Some(config) = super::push::configured(context)? {
        tasks.push(Box::new(crate::postgres::PushTask(config)));
    }
    tasks.extend(super::feed::hooks(context));

    Ok(tasks)
}
