// Offers "save a card on the next page" in the checkout block. The shop says when it is available.
(() => {
  const { title, description } = wc.wcSettings.getPaymentMethodData('duely_hosted');
  const content = wp.element.createElement('div', null, description);
  wc.wcBlocksRegistry.registerPaymentMethod({
    name: 'duely_hosted',
    label: title,
    ariaLabel: title,
    content,
    edit: content,
    canMakePayment: ({ paymentMethods }) => paymentMethods.includes('duely_hosted'),
  });
})();
