mod code;
mod rows;
mod stacks;
mod tasks;
