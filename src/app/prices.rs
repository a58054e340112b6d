//! Updates the price table.

use anyhow::{Result, ensure};

use super::{App, InvalidInput};
use crate::query::usage::update_prices;

impl App {
    /// Downloads the current price table for later reports, and returns how many models it prices.
    pub fn update_prices(&self) -> Result<usize> {
        let settings = &self.config.settings.usage;
        ensure!(
            settings.price_table.is_none(),
            InvalidInput(format!(
                "{}: `price_table` would override the update; remove that setting first",
                self.config.settings_file.display()
            ))
        );
        update_prices(settings, &self.config.downloaded_prices)
    }
}
