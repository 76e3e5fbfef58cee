//! `drover mcp`, driven with raw JSON-RPC, and with the official SDK's client.

mod agent;
mod client;
mod run;
mod sdk;
mod wire;
