//! Lets clap parse the application's enums, which know nothing of clap.

use clap::ValueEnum;
use clap::builder::PossibleValue;
use strum::VariantArray;

use crate::app::{By, Manager, Place, SortKey};

macro_rules! choices {
    ($type:ty, $aliases:expr) => {
        impl ValueEnum for $type {
            fn value_variants<'a>() -> &'a [Self] {
                Self::VARIANTS
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                let aliases: fn(Self) -> &'static [&'static str] = $aliases;
                Some(PossibleValue::new(<&str>::from(self)).aliases(aliases(*self)))
            }
        }
    };
}

choices!(By, |_| &[]);
choices!(Manager, |_| &[]);
choices!(SortKey, |key| match key {
    SortKey::Updated => &["recent", "date", "time"],
    SortKey::Prompts => &["turns"],
    SortKey::Started | SortKey::Cost | SortKey::Tokens | SortKey::Calls => &[],
});
choices!(Place, |place| match place {
    Place::Prompt => &["prompts", "user"],
    Place::Reply => &["replies", "assistant"],
    Place::Input => &["inputs"],
    Place::Result => &["results", "output"],
    Place::Thinking | Place::System => &[],
});
