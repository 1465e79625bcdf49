packages: [packages/*]
