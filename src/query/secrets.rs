//! Lists what the masking rules find in the archive, without revealing it.

use std::collections::HashMap;

use serde::Serialize;

use super::{Attachments, FullResults, Location, Place, blocks, readable_input};
use crate::model::Digest;
use crate::model::secrets::found_in;
use crate::store::{Filter, Passage, Result, Store};

/// The start of a long secret usually names its issuer, as `ghp_` does, and gives little away.
const SHOWN_CHARACTERS: usize = 4;
const MIN_CHARACTERS_TO_SHOW: usize = 20;

/// One secret in one session.
#[derive(Serialize)]
pub(crate) struct FoundSecret {
    /// The same for the same secret, and counts from 1.
    pub secret: usize,
    /// The start of the secret, if it is long.
    pub start: String,
    pub length: usize,
    pub count: u64,
    /// Its first occurrence in the session.
    #[serde(flatten)]
    pub location: Location,
}

/// The latest session comes first.
pub(crate) fn find(store: &Store) -> Result<Vec<FoundSecret>> {
    let (mut all, mut numbers, mut results) = (Vec::<FoundSecret>::new(), HashMap::new(), FullResults::new(store));
    for length in store.session_lengths(&Filter::default())? {
        let Some(session) = store.session(length.session)? else { continue };
        let mut indexes = HashMap::new();
        let mut search = |text: &str, place, passage: Option<&Passage>| {
            for secret in found_in(text).filter(|secret| !secret.contains("******")) {
                let (digest, length) = (Digest::of(secret), secret.chars().count());
                let index = *indexes.entry(digest).or_insert_with(|| {
                    let (next, location) = (numbers.len() + 1, Location::within(session.clone(), place));
                    all.push(FoundSecret {
                        secret: *numbers.entry(digest).or_insert(next),
                        start: secret
                            .chars()
                            .take(if length < MIN_CHARACTERS_TO_SHOW { 0 } else { SHOWN_CHARACTERS })
                            .collect(),
                        length,
                        count: 0,
                        location: match passage {
                            Some(passage) => location.at(passage),
                            None => location,
                        },
                    });
                    all.len() - 1
                });
                all[index].count += 1;
            }
        };
        for page in Passage::pages(0..length.last_position + 1) {
            for passage in store.passages_at(length.session, page, &Filter::default())? {
                let text = passage.text.as_deref().unwrap_or_default();
                match passage.role {
                    Some(_) => search(text, Place::of(passage.role), Some(&passage)),
                    None => search(&readable_input(text), Place::Input, Some(&passage)),
                }
                search(&results.of(&passage).unwrap_or_default(), Place::Result, Some(&passage));
            }
        }
        for (_, file) in Attachments::of(store, length.session)?.into_iter().flat_map(|attachments| attachments.files) {
            blocks(store, file).try_for_each(|text| text.map(|text| search(&text, Place::Result, None)))?;
        }
    }
    Ok(all)
}
