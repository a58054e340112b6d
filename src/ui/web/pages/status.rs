//! What `wakelog status` says.

use anyhow::Result;
use maud::html;

use crate::ui::status::sections;
use crate::ui::style::{BAD, DIM, GOOD, NOTE};
use crate::ui::web::layout::{Page, Section, Updates};
use crate::ui::web::parts::{sentence, with_code};
use crate::ui::web::routes::Request;

pub(in crate::ui::web) fn page(Request { app, .. }: &Request) -> Result<Page> {
    let (status, config) = (app.status()?, app.config());
    let classes = [(GOOD, "good"), (NOTE, "warn"), (BAD, "bad"), (DIM, "muted")];
    let class = |style| classes.iter().find(|(known, _)| *known == style).map(|(_, class)| class);
    let body = html! {
        main #main.column {
            header.heading { h1 { "Status" } }
            dl #status.panel.status data-live {
                @for (heading, lines) in sections(&status, config, true) {
                    div {
                        dt { (heading) }
                        dd {
                            @for line in lines { p { @for (style, text) in line { span class=[class(style)] { (with_code(&text)) } } } }
                            @if heading == "Daemon" && status.daemon.is_none() && config.may_sync() {
                                p.muted { "Until then, the viewer keeps the archive current for as long as it runs." }
                            }
                        }
                    }
                }
                @for warning in &status.warnings {
                    div {
                        dt { "Warning" }
                        dd { p.warn { (sentence(&warning.to_string())) } }
                    }
                }
            }
        }
    };
    Ok(Page { updates: Updates::Throttled, ..Page::new("Status", Section::Status, body) })
}
