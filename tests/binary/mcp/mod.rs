//! `drover mcp`, driven with raw JSON-RPC, and with the official SDK's client.

mod agent;
pub mod client;
mod run;
mod sdk;
mod wire;
