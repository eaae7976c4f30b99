framework:
    secret: none
    lock: flock

services:
    ImportCommand:
        class: ImportCommand
        autowire: true
        tags: [{name: console.command, command: 'app:import'}]
