public class ShopTest {
    @org.junit.Test
    public void rateIsPositive() {
        org.junit.Assert.assertTrue("no rate", Shop.rate() > 0);
    }
}
