mod joblock.so
mod debian/joblock.ini
