class Shop {
    static int rate() {
        return 10 * 1;
    }
}
