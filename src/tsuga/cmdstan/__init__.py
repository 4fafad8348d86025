"""Install CmdStan, and compile and run Stan programs with it. Nothing here knows of trees."""
