//! Checks the originals of another archive against their hashes.

use std::collections::HashSet;
use std::path::{Component, Path};

use crate::store::{Catalog, Incoming, OtherArchive, Piece};

const MAX_THREADS: usize = 4;

/// The pieces whose bytes are missing or wrong. `progress` gets the number of bytes left to check.
pub(crate) fn damaged_pieces(from: &OtherArchive, catalog: &Catalog, progress: &mut dyn FnMut(u64)) -> HashSet<Piece> {
    let pieces = || catalog.originals.iter().flat_map(|original| &original.pieces);
    let mut left = pieces().fold(0u64, |sum, piece| sum.saturating_add(piece.size));
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let (send, receive) = crossbeam_channel::bounded::<(Piece, Option<Vec<u8>>)>(2 * threads);
    let is_damaged = |(piece, chunk): (Piece, Option<Vec<u8>>)| {
        chunk.and_then(|chunk| piece.unpack(&chunk)).is_none().then_some(piece)
    };
    std::thread::scope(|scope| {
        let check = || receive.iter().filter_map(is_damaged).collect::<Vec<_>>();
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(check)).collect();
        for piece in pieces() {
            progress(left);
            left = left.saturating_sub(piece.size);
            // Sending cannot fail, since the receiver outlives this scope.
            let _ = send.send((*piece, from.chunk(piece)));
        }
        drop(send);
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

/// Describes the first original that is not whole, or that no agent's folder could have held.
pub(crate) fn first_damaged(catalog: &Catalog, damaged: &HashSet<Piece>) -> Option<String> {
    catalog.originals.iter().find_map(|original| {
        let path = original.path();
        let has_plain_paths = is_plain(&original.relative)
            && original.paths.iter().all(|it| it.path.strip_prefix("/").is_ok_and(is_plain) && !it.part.contains('/'));
        match (is_whole(original, damaged), has_plain_paths) {
            (false, _) => Some(format!("its copy of {} is damaged", path.display())),
            (_, false) => Some(format!("{} is not the path of a transcript", path.display())),
            _ => None,
        }
    })
}

pub(super) fn is_whole(original: &Incoming, damaged: &HashSet<Piece>) -> bool {
    let follows = |end, piece: &Piece| (piece.start == end && !damaged.contains(piece)).then(|| piece.end());
    original.pieces.iter().try_fold(0, follows) == Some(original.size)
}

fn is_plain(relative: &Path) -> bool {
    relative.components().all(|part| matches!(part, Component::Normal(_)))
}
