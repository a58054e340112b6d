//! What is known of service tiers beyond the price table.

/// Whether a tier may cost more than the standard one.
pub(super) fn is_premium(tier: &str) -> bool {
    !matches!(tier, "batch" | "flex")
}

/// The multiple of the standard price that Anthropic charges for fast mode, by the model's id in the table.
pub(super) fn fast_mode_multiplier(model: &str) -> Option<f64> {
    match model {
        "claude-opus-4-6" | "claude-opus-4-7" => Some(6.0),
        "claude-opus-4-8" | "claude-opus-5" | "claude-opus-5-5" => Some(2.0),
        _ => None,
    }
}
