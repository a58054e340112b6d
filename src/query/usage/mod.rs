//! Tokens and their estimated cost, added up by time, model, project, agent, machine, person, session or turn.

mod blocks;
mod cache;
mod explanation;
mod groups;
mod ledger;
pub(crate) mod limits;
mod names;
mod prices;
mod rates;
mod rebuilds;
mod report;
mod session;
mod settings;
mod sums;
mod table;
mod tiers;
mod totals;
mod turns;
mod update;

pub(crate) use self::blocks::CurrentBlock;
pub(crate) use self::cache::forget_costs;
pub(crate) use self::explanation::{Explanation, KeptResult, SubagentCost, explain};
pub(crate) use self::ledger::{Ledger, PricedResponse, ServerCosts};
pub(crate) use self::prices::Basis;
pub(crate) use self::rebuilds::{Rebuild, RebuildCause};
pub(crate) use self::report::{
    By, Key, ModelTokens, RebuildTotals, Report, Request, Row, SessionRow, TurnRow, report, report_with,
};
pub(crate) use self::session::{ModelCost, SessionCost, TurnCost, session_cost, total};
pub(crate) use self::settings::UsageSettings;
pub(crate) use self::sums::CostSums;
pub(crate) use self::table::BadPriceTable;
pub(crate) use self::totals::{Totals, serialize_cost};
pub(crate) use self::update::update_prices;
