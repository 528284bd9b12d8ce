//! A message that goes through its agent's own channel, and is not typed.

use miniserde::{Deserialize, Serialize};

use super::outcome::{CHANNEL_FAILED, DELIVERY_UNCERTAIN, Undelivered};
use crate::agent::channel::{Channel, ChannelFailure};

/// A text for a channel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ChannelPrompt {
    #[serde(rename = "channel")]
    pub(crate) channel: Channel,
    #[serde(rename = "text")]
    pub(crate) text: String,
    /// The agent is to read it in mid-turn, if it can.
    #[serde(rename = "steers")]
    pub(crate) steers: bool,
}

impl ChannelPrompt {
    pub(super) fn send(&self) -> Result<(), Undelivered> {
        self.channel.send(&self.text, self.steers).map_err(|failure| match failure {
            ChannelFailure::Unsent(why) => Undelivered::Unsent(CHANNEL_FAILED.error(why)),
            ChannelFailure::Uncertain(why) => Undelivered::Uncertain(DELIVERY_UNCERTAIN.error(why)),
        })
    }
}
