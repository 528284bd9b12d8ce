//! Rooms: members, the turn, messages, wakes and the console.

mod chat;
mod chat_rules;
mod instructions;
mod laptop;
mod load;
mod members;
mod rules;
mod stream;
mod turn;
mod wakes;
